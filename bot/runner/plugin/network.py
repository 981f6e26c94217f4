"""Block and report a test's network connections, except to loopback and allowed hosts.

Each call fails only as it can on a machine with no network: a look-up with `gaierror`, and a
connection with the error that was asked for.
"""

from __future__ import annotations

import _socket
import contextlib
import errno
import ipaddress
import socket
import sys
from typing import Any

from .channel import Channel
from .originals import real_os
from .places import Places, StandIn

_LOOKUPS = ("socket.gethostbyname", "socket.gethostbyaddr")
_SENDING = ("socket.connect", "socket.sendto", "socket.sendmsg")
_ERRORS = {"refused": errno.ECONNREFUSED, "reset": errno.ECONNRESET}
_NOWHERE, _NOWHERE_6 = "192.0.2.1", "2001:db8::1"  # addresses that are kept for documentation


class Fence:
    def __init__(self, places: Places, channel: Channel, allowed: list[str]) -> None:
        self._places, self._channel = places, channel
        self._allowed = {"", "localhost", socket.gethostname().lower(), *map(str.lower, allowed)}
        self.how = ""  # the error to refuse with; none lets everything through
        self._noted: set[tuple[str, str]] = set()
        self._getaddrinfo = _socket.getaddrinfo
        _socket.getaddrinfo = StandIn(self._getaddrinfo, self._look_up)
        sys.addaudithook(self._hear)
        for name in ("connect", "connect_ex"):  # which look a name up before they raise their event
            setattr(socket.socket, name, self._checked(getattr(socket.socket, name)))

    def refuse(self, how: str) -> None:
        self.how, self._noted = how, set()

    def _look_up(
        self, host: Any, port: Any, family: int = 0, type: int = 0, proto: int = 0, flags: int = 0
    ) -> Any:
        __tracebackhide__ = True
        name = real_os.fsdecode(host) if isinstance(host, (str, bytes)) else ""
        only_parses = flags & socket.AI_NUMERICHOST or _address(name)
        if self.how and not only_parses and not self._is_allowed(name):
            self._fail_lookup(name, port, always=self.how == "dns")
            host = _NOWHERE_6 if family == socket.AF_INET6 else _NOWHERE
            return self._getaddrinfo(host, port, family, type, proto, flags)  # its connection fails
        found = self._getaddrinfo(host, port, family, type, proto, flags)
        if name and not only_parses and self._is_allowed(name):
            self._allowed.update(str(entry[4][0]) for entry in found)
        return found

    def _checked(self, connect: Any) -> Any:
        def checked(sock: Any, address: Any) -> Any:
            __tracebackhide__ = True
            try:
                self._hear("socket.connect", (sock, address))
            except OSError as error:
                if connect.__name__ == "connect" or isinstance(error, socket.gaierror):
                    raise
                return error.errno or errno.ETIMEDOUT
            return connect(sock, address)

        return checked

    def _hear(self, event: str, args: tuple[Any, ...]) -> None:
        """The audit hook."""
        __tracebackhide__ = True
        if not self.how:
            return
        if event in _LOOKUPS and isinstance(args[0], (str, bytes)):
            host = real_os.fsdecode(args[0])
            if not self._is_allowed(host) and (event.endswith("addr") or not _address(host)):
                self._fail_lookup(host, None, always=True)
        elif event in _SENDING and isinstance(args[1], tuple) and isinstance(args[1][0], str):
            host, port = args[1][:2]
            if self._is_allowed(host):
                return
            self._note(host, port)
            if self.how == "timeout":
                raise socket.timeout("timed out")
            if self.how == "dns" and not _address(host):
                self._fail_lookup(host, port, always=True)
            number = _ERRORS.get(self.how, errno.ENETUNREACH)
            raise OSError(number, real_os.strerror(number))

    def _is_allowed(self, host: str) -> bool:
        name, address = host.lower().removesuffix("."), _address(host)
        is_local = address and (address.is_loopback or address.is_unspecified)
        return bool(is_local) or name in self._allowed or name.endswith(".localhost")

    def _fail_lookup(self, host: str, port: Any, always: bool) -> None:
        """Raise what a look-up does with no network, if `always` or if it fails with one too."""
        __tracebackhide__ = True
        if host.lower().removesuffix(".").rpartition(".")[2] == "invalid":  # by RFC 6761
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        self._note(host, port)
        if always:
            raise socket.gaierror(socket.EAI_AGAIN, "Temporary failure in name resolution")

    def _note(self, host: str, port: Any) -> None:
        attempt = f"{host}:{port}" if port else host, self._places.caller()
        if attempt not in self._noted and host not in (_NOWHERE, _NOWHERE_6):
            self._noted.add(attempt)
            self._channel.send(refused=attempt)


def fence_only(settings: dict[str, Any], channel: Channel) -> None:
    """Keep a run from the network although it has none of flakybot's other hooks."""
    Fence(Places(settings["folder"]), channel, settings["hosts"]).refuse("dns")


def _address(host: str) -> Any:
    """Parse a numeric address, also in a short form such as `127.1`. Return None for a name."""
    with contextlib.suppress(ValueError):
        address = ipaddress.ip_address(host.partition("%")[0])
        return getattr(address, "ipv4_mapped", None) or address
    with contextlib.suppress(OSError, ValueError):
        return ipaddress.ip_address(_socket.inet_aton(host))
    return None
