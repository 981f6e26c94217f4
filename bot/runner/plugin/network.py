"""Block and report a test's network connections, except to loopback and allowed hosts."""

from __future__ import annotations

import errno
import ipaddress
import os
import socket
import sys
from typing import Any

from .channel import Channel
from .places import Places

_LOOKUPS = ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr")
_SENDING = ("socket.connect", "socket.sendto", "socket.sendmsg")
_ERRORS = {"refused": errno.ECONNREFUSED, "reset": errno.ECONNRESET, "down": errno.ENETUNREACH}


class Fence:
    def __init__(self, places: Places, channel: Channel, allowed: list[str]) -> None:
        self._places, self._channel = places, channel
        self._allowed = {"", "localhost", socket.gethostname().lower(), *map(str.lower, allowed)}
        self.how = ""  # the error to refuse with; none lets everything through
        self._noted: set[tuple[str, str]] = set()
        sys.addaudithook(self._hear)
        for name in ("connect", "connect_ex"):  # which look a name up before they raise their event
            setattr(socket.socket, name, self._checked(getattr(socket.socket, name)))
        if allowed:
            self._allow_addresses_of(allowed)

    def refuse(self, how: str) -> None:
        self.how, self._noted = how, set()

    def _allow_addresses_of(self, hosts: list[str]) -> None:
        lookup = socket.getaddrinfo

        def remembered(host: Any, *args: Any, **kwargs: Any) -> Any:
            found = lookup(host, *args, **kwargs)
            if host in hosts:
                self._allowed.update(str(one[4][0]) for one in found)
            return found

        socket.getaddrinfo = remembered

    def _checked(self, connect: Any) -> Any:
        def checked(sock: Any, address: Any) -> Any:
            try:
                self._hear("socket.connect", (sock, address))
            except OSError as error:
                if connect.__name__ == "connect":
                    raise
                return error.errno or errno.ETIMEDOUT
            return connect(sock, address)

        return checked

    def _hear(self, event: str, args: tuple[Any, ...]) -> None:
        if not self.how:
            return
        if event in _LOOKUPS and args[0]:
            host, port = os.fsdecode(args[0]), args[1] if len(args) > 1 else None
            if _address(host) and event != "socket.gethostbyaddr":
                return  # needs no look-up
        elif event in _SENDING and isinstance(args[1], tuple) and isinstance(args[1][0], str):
            host, port = args[1][:2]
        else:
            return
        address = _address(host)
        if host.lower() in self._allowed or host.lower().endswith(".localhost"):
            return
        if address and (address.is_loopback or address.is_unspecified):
            return
        attempt = f"{host}:{port}" if port else host, self._places.caller()
        if attempt not in self._noted:
            self._noted.add(attempt)
            self._channel.send(refused=attempt)
        if self.how == "dns":
            raise socket.gaierror(socket.EAI_AGAIN, "Temporary failure in name resolution")
        if self.how == "timeout":
            raise socket.timeout("timed out")
        raise OSError(_ERRORS[self.how], os.strerror(_ERRORS[self.how]))


def _address(host: str) -> Any:
    try:
        address = ipaddress.ip_address(host.partition("%")[0])
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address
