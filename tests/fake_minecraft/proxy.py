"""A TCP proxy between a client and the mod, which records requests and injects network faults.

It knows only that a message is a 4-byte length and a payload, and that a reply follows its request.
"""

import contextlib
import itertools
import socket
import threading

_FALSE = (0).to_bytes(4)
# The positions of the messages in the reply to a step.
_FRAME_INDEX = 0
_INFO_INDEX = 2


def start_proxy(listener, mod_port, injector, log):
    """Forward each connection of the socket `listener` to `mod_port`, in background threads."""

    def accept_connections():
        for index in itertools.count():
            client_socket, _ = listener.accept()
            mod_socket = socket.create_connection(("127.0.0.1", mod_port))
            connection = _Connection(index, client_socket, mod_socket, injector, log)
            _start_thread(connection.forward_requests)
            _start_thread(connection.forward_replies)

    _start_thread(accept_connections)


class _Connection:
    def __init__(self, index, client_socket, mod_socket, injector, log):
        self.index = index
        self.client_socket = client_socket
        self.mod_socket = mod_socket
        self.injector = injector
        self.log = log
        self.reply_faults = {}
        self.reply_index = 0
        for sock in client_socket, mod_socket:
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def forward_requests(self):
        with self._shut_down_on_exit(self.mod_socket):
            requests = _read_messages(self.client_socket)
            for request in requests:
                messages = [request]
                if request.startswith(b"<MissionInit"):
                    messages.append(next(requests, b""))  # its token
                texts = [message.decode() for message in messages]
                self.log.record_event("request", connection=self.index, messages=texts)
                if self._should_forward(request):
                    self.mod_socket.sendall(b"".join(map(_encode_message, messages)))
                else:
                    self.client_socket.sendall(_encode_message(_FALSE))

    def forward_replies(self):
        with self._shut_down_on_exit(self.client_socket):
            for reply in _read_messages(self.mod_socket):
                faults = self.reply_faults
                data = _corrupt_reply(reply, self.reply_index, faults)
                self.reply_index += 1
                self.client_socket.sendall(data)
                if "truncated_reply" in faults:
                    return

    def _should_forward(self, request):
        """Select the faults of the reply to `request`. Return False to reply "false" instead."""
        if request.startswith(b"<StepServer"):  # has no reply
            return True
        self.reply_faults = {}
        self.reply_index = 0
        if request.startswith(b"<StepClient"):
            self.reply_faults = self.injector.fire_faults("step_reply")
        elif request.startswith(b"<Quit"):
            return not self.injector.fire_faults("quit")
        elif request.startswith(b"<MissionInit"):
            self.reply_faults = self.injector.fire_faults("mission_init")
        return "busy" not in self.reply_faults

    @contextlib.contextmanager
    def _shut_down_on_exit(self, destination):
        with contextlib.suppress(OSError):
            yield
        with contextlib.suppress(OSError):
            destination.shutdown(socket.SHUT_WR)


def _corrupt_reply(reply, index, faults):
    """Return the bytes to send for `reply`, which is message `index` of the mod's reply."""
    data = _encode_message(reply)
    if index == _FRAME_INDEX:
        if "truncated_reply" in faults:
            return data[: len(data) // 2]
        if "truncated_frame" in faults:
            return _encode_message(reply[: len(reply) // 2])
        if "oversized_length" in faults:
            return (2**31 - 1).to_bytes(4) + reply
    if index == _INFO_INDEX:
        if "invalid_info" in faults:
            return _encode_message(reply[:-1])
        if "empty_info" in faults:
            return _encode_message(b"{}")
    return data + _encode_message(b"") if "stock_malmo" in faults else data


def _read_messages(sock):
    with sock.makefile("rb") as file:
        while len(header := file.read(4)) == 4:
            yield file.read(int.from_bytes(header))


def _encode_message(payload):
    return len(payload).to_bytes(4) + payload


def _start_thread(function):
    threading.Thread(target=function, daemon=True).start()
