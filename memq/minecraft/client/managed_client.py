"""A fault-tolerant client: it starts a game on demand, self-tests it, and restarts it on errors."""

import contextlib
import logging
import socket
import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from memq.camera.protocol import Frame, Frames
from memq.errors import MemqError
from memq.minecraft.client.frame_grabber import FrameGrabber
from memq.minecraft.client.frame_validation import compute_difference_fraction
from memq.minecraft.client.mission import build_layout
from memq.minecraft.client.protocol import ClientError
from memq.minecraft.client.self_test import run_self_test
from memq.minecraft.client.session import Session, open_session
from memq.minecraft.settings import Address, MinecraftSettings
from memq.world.maps import MapSet

_logger = logging.getLogger(__name__)


class ManagedClient:
    """Captures frames of (height, width) `frame_size` from one game at a time.

    If `settings.attach` is set, `worker_index` selects the address to connect to.
    """

    def __init__(
        self, settings: MinecraftSettings, frame_size: tuple[int, int], worker_index: int = 0
    ) -> None:
        self.settings = settings
        self.frame_size = frame_size
        self.self_test_frames: Frames | None = None
        """The frames of the first self-test, which every later game must reproduce."""
        self._address = settings.addresses[worker_index] if settings.attach else None
        self._exit_stack = contextlib.ExitStack()
        self._session: Session | None = None
        self._frame_grabber: FrameGrabber | None = None
        self._maps_digest = ""

    def start(self) -> None:
        """Launch and self-test the game now, instead of at the first capture."""
        self._call_with_retries(self._ensure_session)

    def capture_frames(self, maps: MapSet, poses: NDArray[np.int64]) -> Frames:
        """Return the frames (N, height, width, 3) at `poses` (N,).

        `maps` must fit in one mission, which is reused until a call passes different maps.
        """
        if (digest := maps.compute_digest()) != self._maps_digest:
            self._maps_digest = digest
            self._frame_grabber = None
        frames = np.empty((len(poses), *self.frame_size, 3), np.uint8)
        for index, pose in enumerate(poses):
            frames[index] = self._call_with_retries(partial(self._capture_frame, maps, pose))
        return frames

    def close(self) -> None:
        """Stop the game, which uses two cores even when idle. The next capture starts another."""
        self._session = self._frame_grabber = None
        self._exit_stack.close()

    def _call_with_retries[Result](self, function: Callable[[], Result]) -> Result:
        """Call `function` up to `settings.attempts` times, with a new session after each error."""
        for attempt in range(1, self.settings.attempts + 1):
            try:
                with self._close_on_error():
                    return function()
            except ClientError as error:
                if attempt == self.settings.attempts:
                    raise MemqError(
                        f"Minecraft failed {attempt} times in a row; last error: {error}."
                        " `memq minecraft check` tests each component"
                    ) from None
                _logger.warning("Retrying with a new Minecraft session: %s.", error)
        raise AssertionError

    @contextlib.contextmanager
    def _close_on_error(self) -> Iterator[None]:
        """Exit the session with any exception, so that `open_session` can add the game's log."""
        try:
            yield
        except BaseException:
            self._session = self._frame_grabber = None
            with self._exit_stack:
                raise

    def _capture_frame(self, maps: MapSet, pose: int) -> Frame:
        session = self._ensure_session()
        if not self._frame_grabber:
            self._frame_grabber = FrameGrabber(session, build_layout(maps), self.frame_size)
        return self._frame_grabber.capture_frame(pose)

    def _ensure_session(self) -> Session:
        """Return a session that has passed the self-test and is within `restart_steps`."""
        if self._session and self._session.step_count >= self.settings.restart_steps:
            self.close()
        if not self._session:
            if self._address and self.self_test_frames is not None:  # its user may be restarting it
                _wait_for_server(self._address, self.settings.launch_timeout_seconds)
            session = self._exit_stack.enter_context(open_session(self.settings, self._address))
            frames = run_self_test(session, self.frame_size)
            if self.self_test_frames is None:
                self.self_test_frames = frames
            if (
                compute_difference_fraction(frames, self.self_test_frames)
                > self.settings.slot_tolerance
            ):
                raise MemqError("the new game's self-test frames differ from the previous game's")
            self._session = session
        return self._session


def _wait_for_server(address: Address, timeout_seconds: float) -> None:
    """Return when `address` accepts a connection, or after `timeout_seconds`."""
    deadline = time.monotonic() + timeout_seconds
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError), socket.create_connection(address, 1):
            return
        time.sleep(0.5)
