"""Keep private references to the standard functions that flakybot's hooks call.

A test may patch `os.lstat` to forbid it, freeze `time` or fake the file system. It must neither see
our calls nor break them. They are kept in namespaces, since libraries such as freezegun also
replace what a module has imported by name.
"""

from __future__ import annotations

import importlib.util
import os
import time
from types import SimpleNamespace
from typing import Any

real_os: Any = SimpleNamespace(**vars(os))
real_time: Any = SimpleNamespace(**vars(time))


def _copy_of_os_path() -> Any:
    """Load `os.path` a second time, and have that copy call `real_os`."""
    spec: Any = importlib.util.find_spec(os.path.__name__)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    vars(module)["os"] = real_os
    return SimpleNamespace(**vars(module))


real_path: Any = _copy_of_os_path()
