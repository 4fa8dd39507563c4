"""Allocator settings that bound a worker's memory use although its batch shapes keep changing."""

import ctypes
import os
import platform
import threading
import time

import torch

_TRIM_INTERVAL_SECONDS = 10
_RETAINED_BYTES = 256 << 20
_M_TRIM_THRESHOLD = -1  # mallopt parameters, from malloc.h
_M_MMAP_THRESHOLD = -3


def configure_worker_process(thread_count: int) -> None:
    """Limit PyTorch to `thread_count` threads, bound oneDNN's caches, and tune glibc's allocator.

    oneDNN caches code and buffers for each tensor shape, by default 1,024 entries per cache.
    With its default thresholds, glibc returns each update's large arrays to the operating system,
    and the next update page-faults them in again.
    """
    torch.set_num_threads(thread_count)
    for variable_name in "LRU_CACHE_CAPACITY", "ONEDNN_PRIMITIVE_CACHE_CAPACITY":
        os.environ.setdefault(variable_name, "256")
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, _RETAINED_BYTES)
        for threshold_bytes in 32 << 20, _RETAINED_BYTES:  # glibc before 2.35 ignores the second
            ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, threshold_bytes)
        threading.Thread(target=_trim_heap_periodically, daemon=True).start()


def _trim_heap_periodically() -> None:
    """Release free pages: glibc trims only the top of the heap, which oneDNN's caches fragment."""
    while True:
        time.sleep(_TRIM_INTERVAL_SECONDS)
        ctypes.CDLL(None).malloc_trim(0)
