"""Exchange lines of JSON with flakybot over the process's original standard input and output."""

from __future__ import annotations

import os
from json import dumps, loads
from typing import Any

from .originals import real_os


class Channel:
    def __init__(self) -> None:
        self.orders = os.fdopen(os.dup(0), "rb")
        self._replies = os.dup(1)
        nothing = os.open(os.devnull, os.O_RDONLY)
        os.dup2(nothing, 0)
        os.close(nothing)
        os.dup2(2, 1)

    def receive(self) -> Any:
        line = self.orders.readline()
        return loads(line) if line else None

    def send(self, **message: Any) -> None:
        # The first newline ends whatever a process that was killed had half written.
        data = f"\n{dumps({'flakybot': message})}\n".encode()
        while data:
            data = data[real_os.write(self._replies, data) :]
