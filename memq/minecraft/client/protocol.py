"""MalmoEnv, the wire protocol of MineRL 0.4.4, as implemented by its MalmoEnvServer.java.

Each message is a 4-byte big-endian length followed by that many bytes. Stock Malmo has the same
handshake, but sends an extra empty message after its reply to a mission, which identifies it.
"""

import contextlib
import socket
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from memq.errors import MemqError
from memq.minecraft.settings import Address

VERSION = "0.37.0"
_MAX_MESSAGE_BYTES = 4 << 20  # the largest frame is 3 MiB
_TRUE = (1).to_bytes(4)
_FALSE = (0).to_bytes(4)
_STOCK_MALMO_ERROR = (
    "this game is stock Malmo, whose protocol differs; memq needs MineRL 0.4.4,"
    " which `memq minecraft setup` builds"
)


class ClientError(MemqError):
    """The game timed out, crashed or sent an invalid reply. A new session may succeed."""


class Reply(NamedTuple):
    """One observation from the game."""

    pixels: bytes
    """RGB, bottom row first."""
    info: bytes
    """JSON."""


class Connection:
    """A connection to the game at `address`. Each `timeout_seconds` bounds a whole request."""

    def __init__(self, address: Address, timeout_seconds: float) -> None:
        self._address = address
        self._connect(timeout_seconds)

    def reconnect(self, timeout_seconds: float) -> None:
        """Replace the socket, as MineRL's client does before each mission."""
        self.close()
        self._connect(timeout_seconds)

    def quit_mission(self, timeout_seconds: float) -> bool:
        """Ask the game to end its mission, and return whether it has ended.

        After a rejected `submit_mission` the result stays False, although no mission is running.
        """
        with self._request("ending a mission", timeout_seconds):
            self._send("<Quit/>")
            return self._receive_bool()

    def submit_mission(self, xml: str, mission_id: str, timeout_seconds: float) -> bool:
        """Send the mission `xml`. Return False if the game is busy or the XML is invalid.

        `mission_id` must be new: the game accepts a running mission's id without starting another.
        """
        with self._request("submitting a mission", timeout_seconds):
            self._send(xml, f"{mission_id}:0:0:1:true")
            return self._receive_bool()

    def wait_for_start(self, timeout_seconds: float) -> Reply:
        """Return the mission's first observation. The game aborts a start after about 50 s."""
        operation = "starting a mission (a smaller minecraft.maps_per_mission may help)"
        with self._request(operation, timeout_seconds):
            self._send("<Peek/>")
            if not (pixels := self._receive()):
                raise MemqError(_STOCK_MALMO_ERROR)
            reply = Reply(pixels, self._receive())
            if self._receive() != b"\0":
                raise ClientError("the mission ended before its first step")
            return reply

    def step(self, commands: Sequence[str], timeout_seconds: float) -> Reply:
        """Send `commands`, advance the game by one tick, and return the observation."""
        with self._request("taking a step", timeout_seconds):
            # The game strips the last 15 characters, so the closing tag needs the space.
            self._send("<StepClient0>" + "\n".join(commands) + "</StepClient0 >")
            pixels, status, info = (self._receive() for _ in range(3))
            if status[8:] != b"\0\1":  # the flags `done` and `sent` follow the 8-byte reward
                raise ClientError("the mission ended unexpectedly")
            self._send("<StepServer></StepServer>")  # has no reply
            return Reply(pixels, info)

    def close(self) -> None:
        with contextlib.suppress(ClientError), self._request("disconnecting", 1), self._socket:
            self._send("<Disconnect/>")

    def _connect(self, timeout_seconds: float) -> None:
        with self._request("connecting to {}:{}".format(*self._address), timeout_seconds):
            self._socket = socket.create_connection(self._address, timeout_seconds)
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._send(f"<MalmoEnv{VERSION}/>")

    @contextlib.contextmanager
    def _request(self, operation: str, timeout_seconds: float) -> Iterator[None]:
        """Set the deadline, and convert socket errors to a `ClientError` that names `operation`."""
        self._deadline = time.monotonic() + timeout_seconds
        try:
            yield
        except TimeoutError:
            message = f"the game did not reply within {timeout_seconds:.3g} s, while {operation}"
            raise ClientError(message) from None
        except OSError as error:
            raise ClientError(f"{error.strerror or error}, while {operation}") from None

    def _send(self, *messages: str) -> None:
        self._update_timeout()
        payloads = map(str.encode, messages)
        self._socket.sendall(b"".join(len(payload).to_bytes(4) + payload for payload in payloads))

    def _receive(self) -> bytes:
        if (length := int.from_bytes(self._read_exactly(4))) > _MAX_MESSAGE_BYTES:
            raise ClientError(f"the game sent an invalid message length of {length:,} bytes")
        return self._read_exactly(length)

    def _receive_bool(self) -> bool:
        if not (message := self._receive()):
            raise MemqError(_STOCK_MALMO_ERROR)
        if message not in (_TRUE, _FALSE):
            raise ClientError(f"the game sent {message[:20]!r} instead of a boolean")
        return message == _TRUE

    def _read_exactly(self, length: int) -> bytes:
        data = bytearray()
        while len(data) < length:
            self._update_timeout()
            if not (chunk := self._socket.recv(length - len(data))):
                raise ConnectionError("the game closed the connection")
            data += chunk
        return bytes(data)

    def _update_timeout(self) -> None:
        if (remaining_seconds := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError
        self._socket.settimeout(remaining_seconds)
