"""Launches one game process with its own port, working directory and display.

memq runs Java itself, with the options of MineRL's launchClient.sh. That script may fall back to
Gradle, and it hides the game's process behind its own.
"""

import contextlib
import ipaddress
import os
import select
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from memq.errors import MemqError
from memq.minecraft.client import supervisor
from memq.minecraft.client.protocol import ClientError
from memq.minecraft.client.working_directory import populate_working_directory
from memq.minecraft.install import discovery
from memq.minecraft.install.discovery import JAR_PATH, LaunchError, find_game, find_java

_JAVA_OPTIONS = (
    "-Dfml.coreMods.load=com.microsoft.Malmo.OverclockingPlugin", "-Xmx2G", "-Dfile.encoding=UTF-8",
    "-Duser.country=US", "-Duser.language=en", "-Duser.variant",
)  # fmt: skip
# NVIDIA's OpenGL does not work in Xvfb.
_SOFTWARE_GL = {"LIBGL_ALWAYS_SOFTWARE": "1", "__GLX_VENDOR_LIBRARY_NAME": "mesa"}

_READY_MARKER = "CLIENT enter state: DORMANT"
_PORT_IN_USE_MARKER = "MalmoEnvServer exist on"  # sic; the game still logs _READY_MARKER after it
_INVALID_MISSION_MARKER = "REPLYING WITH: MALMOERROR"
_INSTALL_HINT = "apt install xvfb x11-xserver-utils libgl1 libgl1-mesa-dri libxcursor1 libxrandr2"
# Log text → cause, for failures that a relaunch would not fix.
_FATAL_CAUSES = {
    "Could not choose GLX13 config": f"its display has no OpenGL ({_INSTALL_HINT})",
    "No OpenGL context found": f"its display has no OpenGL ({_INSTALL_HINT})",
    "org.lwjgl.opengl.Display.<clinit>": f"it could not open its display ({_INSTALL_HINT})",
    "Could not reserve enough space": "Java could not allocate its 2 GB heap",
}


def find_display(window: bool = False) -> str:
    """Return the path of Xvfb. With `window`, check that DISPLAY is set and return ""."""
    if window:
        if not os.environ.get("DISPLAY"):
            raise LaunchError(
                "DISPLAY is not set, so the game cannot open a window; use a desktop or `ssh -X`,"
                " or `memq maps show`"
            )
        return ""
    if not (xvfb := shutil.which("Xvfb")):
        raise LaunchError(f"Xvfb, the game's virtual display, is not on the PATH; {_INSTALL_HINT}")
    return xvfb


class GameProcess:
    """Launches a game, and waits up to `timeout_seconds` until it listens on `address`.

    With `window` it uses DISPLAY instead of Xvfb. `close` stops the game. The `supervisor` script
    ensures that it cannot outlive this process.
    """

    def __init__(self, timeout_seconds: float, window: bool = False) -> None:
        java = find_java()
        game_directory = find_game()
        xvfb = find_display(window)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.address = probe.getsockname()
        with contextlib.ExitStack() as stack:
            directory = Path(tempfile.mkdtemp(prefix="memq-minecraft-"))
            stack.callback(shutil.rmtree, directory, ignore_errors=True)
            populate_working_directory(directory, game_directory, self.address[1])
            self._log_path = directory / "game.log"
            self._log_path.touch()
            command = [xvfb, str(java), *_JAVA_OPTIONS, "-jar", str(game_directory / JAR_PATH)]
            environment = os.environ | {"GRADLE_USER_HOME": str(game_directory / "run" / "gradle")}
            self._supervisor = subprocess.Popen(
                [sys.executable, "-I", supervisor.__file__, directory, self._log_path, *command],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=environment if window else environment | _SOFTWARE_GL,
                start_new_session=True,  # so that Ctrl-C and Ray's cleanup do not signal it
            )
            stack.callback(self._stop_supervisor)
            try:
                self._wait_until_ready(timeout_seconds)
            except ClientError as error:
                raise self.diagnose_error(error) from None
            self.close = stack.pop_all().close

    def is_alive(self) -> bool:
        try:
            return self._process.is_running() and self._process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    def has_crashed(self) -> bool:
        """Return whether a game that has exited did so with a nonzero status.

        The supervisor does not reap the game until `close`, so /proc still has the status.
        """
        stat_path = Path(f"/proc/{self._process.pid}/stat")
        return not stat_path.exists() or stat_path.read_text().split()[-1] != "0"

    def check_listening_ports(self) -> set[int]:
        """Return the game's listening TCP ports.

        Raise `MemqError` if one is not bound to loopback, since the game has no authentication.
        """
        try:
            processes = [self._process, *self._process.children(recursive=True)]
            sockets = [sock for process in processes for sock in process.net_connections("tcp")]
        except psutil.NoSuchProcess:
            raise ClientError("the game has exited") from None
        listeners = [sock.laddr for sock in sockets if sock.status == psutil.CONN_LISTEN]
        for host, port in listeners:
            address = ipaddress.ip_address(host)
            if not (getattr(address, "ipv4_mapped", None) or address).is_loopback:
                raise MemqError(
                    f"the game listened on {host}, port {port}, open to the network, so memq"
                    " stopped it; `memq minecraft setup` builds one that listens on loopback only"
                )
        return {port for _, port in listeners}

    def check_mission_was_valid(self) -> None:
        """Raise `MemqError` if the log shows that the game rejected the mission's XML.

        The protocol gives the same reply for invalid XML and for a busy game.
        """
        _, marker, log_tail = self._read_log().rpartition(_INVALID_MISSION_MARKER)
        if marker:
            cause = log_tail.partition("\n")[0][:500]
            raise MemqError(f"the game rejected memq's mission, so it is not MineRL 0.4.4: {cause}")

    def diagnose_error(self, error: ClientError) -> MemqError:
        """Save the log outside the temporary directory, and return `error` with its path added.

        If the log shows a fatal cause, return a plain `MemqError`, which is not retried.
        """
        log = self._read_log()
        saved_path = discovery.get_data_directory() / "last-failure.log"
        try:
            saved_path.parent.mkdir(parents=True, exist_ok=True)
            saved_path.write_text(log)
            log_hint = f"Its log is in {saved_path}"
        except OSError:
            log_hint = f"Its log ends: {log[-500:]!r}"
        for marker, cause in _FATAL_CAUSES.items():
            if marker in log:
                return MemqError(f"the game cannot start: {cause}. {log_hint}")
        return ClientError(f"{error}. {log_hint}")

    def _wait_until_ready(self, timeout_seconds: float) -> None:
        deadline = time.monotonic() + timeout_seconds
        assert self._supervisor.stdout
        if not select.select([self._supervisor.stdout], [], [], timeout_seconds)[0]:
            raise ClientError(f"Xvfb did not start within {timeout_seconds:.3g} s")
        try:
            self._process = psutil.Process(int(self._supervisor.stdout.readline()))
        except (ValueError, psutil.NoSuchProcess):
            raise ClientError("Java did not start") from None
        while self.is_alive():
            log = self._read_log()
            if _PORT_IN_USE_MARKER in log:
                raise ClientError(f"the game's port {self.address[1]} is in use by another program")
            if self.address[1] in self.check_listening_ports() and _READY_MARKER in log:
                return
            if time.monotonic() > deadline:
                setting = f"minecraft.launch_timeout_seconds={timeout_seconds:g}"
                raise ClientError(f"the game was not ready within {setting}")
            time.sleep(0.1)
        raise ClientError("the game exited during launch")

    def _read_log(self) -> str:
        return self._log_path.read_text(errors="replace")

    def _stop_supervisor(self) -> None:
        """Send a byte. Closing the pipe is not enough, since a forked child may hold it open."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._supervisor.communicate(b"\n", timeout=20)
