"""Seed `random`, NumPy and PyTorch from one number per run, unless the project seeds them."""

from __future__ import annotations

import contextlib
import functools
import importlib.machinery
import importlib.util
import os
import random
import sys
import weakref
import zlib
from collections.abc import Callable, Iterator
from typing import Any

from .channel import Channel

LIBRARIES = ("numpy.random", "torch")
# For each global generator, its functions that seed it, get its state and set its state.
FUNCTIONS = {
    "random": ("seed", "getstate", "setstate"),
    "numpy.random": ("seed", "get_state", "set_state"),
    "torch": ("manual_seed", "get_rng_state", "set_rng_state"),
}


class Seeding:
    def __init__(self, settings: dict[str, Any], channel: Channel) -> None:
        self._channel = channel
        self._watched = set(settings["watched"])
        self._read: set[str] = set()
        self._given = {name: os.environ.get(name) for name in self._watched}
        self._finding = False
        self.drawn_at_import: set[str] = set()
        # Stands in for the system's entropy, for generators that are made without a seed.
        self.entropy = random.Random()
        self._unseeded: list[weakref.ref[random.Random]] = []
        self._import_generators: list[Any] = []
        self._importing = True
        self._functions: dict[str, list[Any]] = {}
        self._own: dict[str, Any] = {}  # seeded by the project; each with the state that it had
        self._held: dict[str, Any] = {}  # the states that each run starts from, for those
        self._when_loaded: dict[str, Any] = {}
        self._variable_reads = 0
        self._unmoved: dict[str, Any] | None = None  # the states as seeded, while draws are watched
        self._moved = False
        self._plain = settings["plain"]
        if self._plain:
            return
        draws = [one[6:] for one in settings["changes"] if one.startswith("draws=")]
        self._seed(int(draws[-1] if draws else os.environ["PYTHONHASHSEED"]))
        self._watch_variables()
        self._watch_unseeded()
        sys.meta_path.insert(0, self)
        for name in set(FUNCTIONS) & set(sys.modules):
            self._adopt(name)

    def end_of_imports(self) -> None:
        if "numpy" in sys.modules:  # it loads this on first use, which would be in every fork
            with contextlib.suppress(ImportError):
                importlib.import_module("numpy.random")
        self._importing = False
        self._read = set()
        now = os.environ.copy()
        self._set_by_project = {name for name in self._given if now.get(name) != self._given[name]}
        self._held = {name: self._functions[name][1]() for name in self._own}

    def start_run(self, seed: str, variables: list[str]) -> int:
        number = int(seed) if seed.isdecimal() else zlib.crc32(seed.encode())
        if self._plain:
            return number
        for name in set(variables) - self._set_by_project:
            os.environ[name] = seed
        self._seed(number)
        for reference in self._unseeded:
            if generator := reference():
                generator.seed(self.entropy.getrandbits(64))
        for bits in self._import_generators:
            # default_rng makes a PCG64. Seeding a new one to copy from is many times slower.
            fresh = {
                "state": self.entropy.getrandbits(128),
                "inc": self.entropy.getrandbits(128) | 1,
            }
            bits.state = {**bits.state, "state": fresh, "has_uint32": 0}
        for name, state in self._held.items():
            self._functions[name][2](state)
        self._own = dict.fromkeys(self._held)
        return number

    @contextlib.contextmanager
    def importing(self, file: str) -> Iterator[None]:
        """Notes a test module that draws random numbers as it is imported."""
        before = self._states()
        yield
        if self._has_drawn(before):
            self.drawn_at_import.add(file)

    @contextlib.contextmanager
    def wide_fixture(self, drew: Callable[[], object]) -> Iterator[None]:
        """Wrap the set-up of a fixture that outlives the test; call `drew` if it is random.

        A seed that the fixture sets stands for later runs too.
        """
        before, others = self._states(), self._other_sources()
        yield
        if self._has_drawn(before) or others != self._other_sources():
            drew()
        self._held.update({name: self._functions[name][1]() for name in self._own})

    def watch_draws(self) -> Callable[[], bool]:
        """Return a function that says whether anything that our seeds decide was used since."""
        self._unmoved, self._moved, others = self._states(), False, self._other_sources()
        return lambda: self._has_moved() or others != self._other_sources()

    def _has_moved(self) -> bool:
        self._moved = self._moved or (self._unmoved is not None and self._has_drawn(self._unmoved))
        return self._moved

    def _other_sources(self) -> list[Any]:
        made_at_import = [generator.getstate() for one in self._unseeded if (generator := one())]
        made_at_import += [bits.state for bits in self._import_generators]
        return [self.entropy.getstate(), self._variable_reads, *made_at_import]

    def _states(self) -> dict[str, Any]:
        return {name: _comparable(get()) for name, (_, get, _) in self._functions.items() if get}

    def _has_drawn(self, before: dict[str, Any]) -> bool:
        """Whether a generator that the project has not seeded has moved."""
        return any(
            name not in self._own and state != before.get(name, self._when_loaded.get(name))
            for name, state in self._states().items()
        )

    def _seed(self, number: int) -> None:
        self._number = number % 2**32
        self.entropy.seed(number ^ 0x5EED << 32)
        for name, (seeder, _, _) in self._functions.items():
            seeder(number if name == "random" else self._number)

    def _watch_seeding(self, name: str, module: Any) -> None:
        seed, get_state, set_state = self._functions[name]

        @functools.wraps(seed)
        def seeded(*args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            if next(iter([*args, *kwargs.values()]), None) is None:
                self._own.pop(name, None)
                return seed(self.entropy.getrandbits(32))
            self._has_moved()  # before the new seed hides it
            is_plugin = sys._getframe(1).f_globals.get("__name__") == "pytest_randomly"
            if is_plugin:
                self._own.pop(name, None)
            elif name not in self._own:
                self._own[name] = _comparable(get_state())
            result = seed(*args, **kwargs)
            if is_plugin and self._unmoved is not None:
                self._unmoved[name] = _comparable(get_state())
            return result

        @functools.wraps(set_state)
        def restored(state: Any) -> Any:
            __tracebackhide__ = True
            if name in self._own and self._own[name] == _comparable(state):
                del self._own[name]  # it only borrowed the generator
            return set_state(state)

        setattr(module, FUNCTIONS[name][0], seeded)
        setattr(module, FUNCTIONS[name][2], restored)

    def _watch_variables(self) -> None:
        seeding, copying = self, set()

        class Environ(os._Environ):  # type: ignore[type-arg]
            def __iter__(self) -> Iterator[str]:
                copying.update(seeding._watched)  # a copy reads every variable and uses none
                return super().__iter__()

            def __getitem__(self, name: str) -> Any:
                __tracebackhide__ = True
                if name in copying:
                    copying.remove(name)
                elif name in seeding._watched:
                    seeding._variable_reads += 1
                    if name not in seeding._read:
                        seeding._read.add(name)
                        seeding._channel.send(read=name, importing=seeding._importing)
                return super().__getitem__(name)

        os.environ.__class__ = Environ

    def _watch_unseeded(self) -> None:
        original = random.Random.seed

        def seed(generator: random.Random, a: Any = None, version: int = 2) -> None:
            __tracebackhide__ = True
            # Temporary names must still differ between two runs of one seed.
            if a is None and sys._getframe(1).f_back.f_globals.get("__name__") != "tempfile":  # type: ignore[union-attr]
                a = self.entropy.getrandbits(64)
                if self._importing:
                    self._unseeded.append(weakref.ref(generator))
            elif self._importing:
                self._unseeded = [one for one in self._unseeded if one() is not generator]
            original(generator, a, version)

        random.Random.seed = seed  # type: ignore[method-assign,assignment]

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        """Hook the import of NumPy or PyTorch to seed it as it loads, even inside the test."""
        if name not in LIBRARIES or self._finding:
            return None
        self._finding = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._finding = False
        if spec and isinstance(spec.loader, importlib.machinery.SourceFileLoader):
            load = spec.loader.exec_module

            def load_and_seed(module: Any) -> None:
                __tracebackhide__ = True
                load(module)
                self._adopt(name)

            vars(spec.loader)["exec_module"] = load_and_seed
        return spec

    def _adopt(self, name: str) -> None:
        module: Any = sys.modules[name]
        functions: list[Any] = [getattr(module, function, None) for function in FUNCTIONS[name]]
        if not functions[0]:
            return
        self._functions[name] = functions
        functions[0](self._number)
        if all(functions):
            self._when_loaded[name] = _comparable(functions[1]())
            self._watch_seeding(name, module)
        if name == "numpy.random" and hasattr(module, "bit_generator"):
            module.bit_generator.randbits = self.entropy.getrandbits
            module.default_rng = self._remembered(module.default_rng)

    def _remembered(self, default_rng: Any) -> Any:
        @functools.wraps(default_rng)
        def remembered(seed: Any = None) -> Any:
            __tracebackhide__ = True
            generator = default_rng(seed)
            if seed is None and self._importing:
                self._import_generators.append(generator.bit_generator)
            return generator

        return remembered


def _comparable(state: Any) -> Any:
    """Return a generator's state without arrays, which `==` cannot compare."""
    if isinstance(state, dict):
        return [_comparable(part) for part in state.values()]
    if isinstance(state, tuple):
        return [part.tobytes() if hasattr(part, "tobytes") else part for part in state]
    return state.tolist() if hasattr(state, "tolist") else state
