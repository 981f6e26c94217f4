"""Let sockets do what they may do on any machine: return short reads, and lose a free port."""

from __future__ import annotations

import contextlib
import socket
from collections import deque
from typing import Any

from .places import Places

_BUILT_IN: Any = socket.socket.__base__


class ShortReads:
    """Has a read from a stream return at most `size` bytes, and no more than one write's.

    With a size of 0 it changes nothing, as a control.
    """

    def __init__(self, places: Places, size: int) -> None:
        self.places: dict[str, None] = {}  # of the reads that were cut short
        written: deque[bytes] = deque(maxlen=50)

        def length(sock: Any, wanted: int, flags: int) -> int:
            __tracebackhide__ = True
            if flags or wanted <= 1 or sock.type != socket.SOCK_STREAM:
                return wanted
            waiting = _BUILT_IN.recv(sock, wanted, socket.MSG_PEEK)
            whole = [len(data) for data in list(written) if waiting.startswith(data)]
            cut = min(size, max(whole, default=size))
            if not 0 < cut < len(waiting):
                return wanted
            self.places[places.caller()] = None
            return cut

        def recv(sock: Any, wanted: int, flags: int = 0) -> Any:
            __tracebackhide__ = True
            return _BUILT_IN.recv(sock, length(sock, wanted, flags), flags)

        def recv_into(sock: Any, buffer: Any, nbytes: int = 0, flags: int = 0) -> Any:
            __tracebackhide__ = True
            wanted = nbytes or memoryview(buffer).nbytes
            return _BUILT_IN.recv_into(sock, buffer, length(sock, wanted, flags), flags)

        def noting(write: Any) -> Any:
            def noted(sock: Any, data: Any, *flags: int) -> Any:
                __tracebackhide__ = True
                if start := bytes(memoryview(data).cast("B")[: size + 1]):
                    written.append(start)
                return write(sock, data, *flags)

            return noted

        writes = {name: noting(getattr(socket.socket, name)) for name in ("send", "sendall")}
        for name, method in {"recv": recv, "recv_into": recv_into, **writes}.items():
            setattr(socket.socket, name, method)


class LostPort:
    """Takes the first port that the test has asked the system for and given back unused.

    Any other process could. It is bound but not listened on, so a connection is still refused.
    """

    def __init__(self, places: Places, takes: bool) -> None:
        self.places: dict[str, None] = {}  # where the port that was taken was chosen
        chosen: dict[int, tuple[Any, str]] = {}  # by descriptor: the address and the place
        held = contextlib.ExitStack()
        bind, listen, close = socket.socket.bind, socket.socket.listen, socket.socket.close

        def bound(sock: Any, address: Any) -> None:
            __tracebackhide__ = True
            bind(sock, address)
            if isinstance(address, tuple) and address[1] == 0:
                chosen[sock.fileno()] = sock.getsockname(), places.caller()

        def listening(sock: Any, *backlog: int) -> None:
            __tracebackhide__ = True
            chosen.pop(sock.fileno(), None)
            listen(sock, *backlog)

        def closed(sock: Any) -> None:
            __tracebackhide__ = True
            address, place = chosen.pop(sock.fileno(), (None, ""))
            close(sock)
            if address and takes and not self.places:
                with contextlib.suppress(OSError):
                    held.enter_context(socket.socket(sock.family, sock.type)).bind(address)
                    self.places[place] = None

        for name, method in {"bind": bound, "listen": listening, "close": closed}.items():
            setattr(socket.socket, name, method)
