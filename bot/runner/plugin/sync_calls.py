"""Name the C functions at which threads, sockets, the event loop and the clock meet."""

from __future__ import annotations

from types import ModuleType
from typing import Any

_LOCK = ("acquire", "release", "__enter__", "__exit__")
_SOCKET = (
    *("_accept", "bind", "listen", "connect", "connect_ex", "shutdown", "close"),
    *("send", "sendall", "sendto", "sendmsg", "recv", "recv_into", "recvfrom", "recvfrom_into"),
)
_PROCESS = ("read", "write", "waitpid", "kill", "fork", "posix_spawn")
_CLOCK = (
    "sleep",
    "time",
    "time_ns",
    "monotonic",
    "monotonic_ns",
    "perf_counter",
    "perf_counter_ns",
)

# By the name of the module or built-in class that has them.
_BETWEEN_THREADS = {
    "lock": _LOCK,
    "RLock": _LOCK,
    "SimpleQueue": ("put", "put_nowait", "get", "get_nowait"),
    "_ThreadHandle": ("join",),
}
_ALWAYS = {
    "socket": _SOCKET,
    "_SSLSocket": ("read", "write", "do_handshake", "shutdown"),
    "select": ("select",),
    "poll": ("poll",),
    "epoll": ("poll",),
    "kqueue": ("control",),
    "SemLock": _LOCK,
    "time": _CLOCK,
    "posix": _PROCESS,
    "nt": _PROCESS,
    "_posixsubprocess": ("fork_exec",),
}
NAMES = {
    name for table in (_BETWEEN_THREADS, _ALWAYS) for names in table.values() for name in names
}
_SHOWN = {"__enter__": "acquire", "__exit__": "release", "_accept": "accept", "time_ns": "time"}


def sync_call(function: Any, has_company: bool) -> str:
    """Return the name of a C function if it is one of those, and otherwise "".

    A lock or a queue matters only while there is another thread.
    """
    name, owner = function.__name__, getattr(function, "__self__", None)
    owners = [owner] if type(owner) is ModuleType else type(owner).__mro__
    for kind in owners:
        names = _ALWAYS.get(kind.__name__) or _BETWEEN_THREADS.get(kind.__name__, ()) * has_company
        if name in names:
            return str(_SHOWN.get(name, name))
    return ""
