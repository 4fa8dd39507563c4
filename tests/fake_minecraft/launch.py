"""Starts the JVM and its sidecar, or fails as the real game does on a bad environment."""

import os
import re
import socket
import sys
import threading
import time
import traceback
from pathlib import Path

from tests.fake_minecraft.event_log import EventLog
from tests.fake_minecraft.fault_injector import FaultInjector
from tests.fake_minecraft.options import CONFIG_PATH, parse_render_settings, read_options, read_port
from tests.fake_minecraft.proxy import start_proxy
from tests.fake_minecraft.sidecar import Sidecar

CORE_MOD_FLAG = "-Dfml.coreMods.load=com.microsoft.Malmo.OverclockingPlugin"
HEADLESS_FLAG = "-Dfake.headless"  # skips the display check; the real game has no such flag
NO_DISPLAY_TRACE = """java.lang.ExceptionInInitializerError
\tat net.minecraft.client.Minecraft.setWindowIcon(Minecraft.java)
Caused by: java.lang.RuntimeException: org.lwjgl.LWJGLException: Could not open X display connection
\tat org.lwjgl.opengl.Display.<clinit>(Display.java:141)"""
NO_GLX_TRACE = """org.lwjgl.LWJGLException: Could not choose GLX13 config
\tat org.lwjgl.opengl.LinuxDisplayPeerInfo.initDefaultPeerInfo(Native Method)"""
_FAST_START_OPTIONS = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData")


def launch_game(home, java_path, java_arguments):
    """Replace this process with the JVM at `java_path`, for the installation in `home`."""
    log = EventLog(home)
    port = read_port()
    options = read_options()
    log.record_event(
        "launch",
        port=port,
        cwd=str(Path.cwd()),
        display=os.environ.get("DISPLAY"),
        arguments=java_arguments,
        options=options,
    )
    injector = FaultInjector(home, log)
    faults = injector.launch_faults
    _check_environment(java_arguments, faults)
    if "never_ready" in faults:
        time.sleep(900)
    if "slow_launch" in faults:
        time.sleep(faults["slow_launch"].delay_seconds)

    port_socket = mod_port = None
    if "port_in_use" in faults:
        port_socket = socket.socket()
        port_socket.bind(("127.0.0.1", port))
    elif injector.plan.needs_proxy:
        port_socket = socket.create_server(("127.0.0.1", port))
        mod_port = find_free_port()
        config = CONFIG_PATH.read_text()
        CONFIG_PATH.write_text(config.replace(f"portOverride={port}", f"portOverride={mod_port}"))

    request_read_fd, request_write_fd = os.pipe()
    reply_read_fd, reply_write_fd = os.pipe()
    jvm_fds = {"requests": request_write_fd, "replies": reply_read_fd}
    if os.fork():
        for fd in jvm_fds.values():
            os.set_inheritable(fd, True)
        properties = [f"-Dfake.{name}=/dev/fd/{fd}" for name, fd in jvm_fds.items()]
        os.execv(java_path, [java_path, *_FAST_START_OPTIONS, *properties, *java_arguments])

    def report_bug(_type, error, _traceback):
        if not isinstance(error, BrokenPipeError):  # which means that the JVM was killed
            log.record_event("bug", stack_trace="".join(traceback.format_exception(error)))
        os._exit(1)

    sys.excepthook = report_bug
    threading.excepthook = lambda arguments: report_bug(*arguments[:3])
    for fd in jvm_fds.values():
        os.close(fd)
    sidecar = Sidecar(parse_render_settings(options), injector, log)
    if mod_port:
        start_proxy(port_socket, mod_port, injector, log)
    sidecar.serve_requests(os.fdopen(request_read_fd, "rb"), os.fdopen(reply_write_fd, "wb"))
    os._exit(0)


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def _check_environment(java_arguments, faults):
    """Exit as the real game does if it lacks something that the fake does not need."""
    if not Path(os.environ.get("GRADLE_USER_HOME", "null"), "caches", "minecraft").is_dir():
        sys.exit("java.lang.UnsatisfiedLinkError: no lwjgl64 in java.library.path")
    if CORE_MOD_FLAG not in java_arguments:
        sys.exit(f"{CORE_MOD_FLAG} is missing; the game needs it to tick synchronously")
    if "no_display" in faults or not (HEADLESS_FLAG in java_arguments or _is_display_available()):
        sys.exit(NO_DISPLAY_TRACE)
    if "no_glx" in faults:
        sys.exit(NO_GLX_TRACE)


def _is_display_available():
    display = re.fullmatch(r":(\d+)(\.\d+)?", os.environ.get("DISPLAY", ""))
    with socket.socket(socket.AF_UNIX) as client:
        return bool(display) and client.connect_ex(f"/tmp/.X11-unix/X{display[1]}") == 0
