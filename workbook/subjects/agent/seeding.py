"""Seeds the common random generators as they are imported, so that both sides draw alike."""

import os
import sys
from functools import partial

TYPE_CHECKING = False  # importing typing would slow every process's start
if TYPE_CHECKING:
    from typing import Any


class Entropy:
    """What numpy's `default_rng()` gets when it is given no seed.

    Each statement and each forked child has a stream of its own. So a release that makes one more
    generator as it loads does not change the numbers that the script draws later.
    """

    def __init__(self) -> None:
        self.seed = 0
        self.requests = 0  # by the script's statements, imports aside
        self._stream: "Any" = ()
        self._position, self._is_import = 0, True

    def restart(self, line: int, name: str, is_import: bool) -> None:
        self._stream, self._position, self._is_import = (line, name), 0, is_import

    def advance(self) -> None:
        self._position += 1

    def enter_child(self) -> None:
        self._stream = (self._stream, self._position)

    def bits(self, count: int) -> int:
        self.advance()
        if not self._is_import:
            self.requests += 1
        key = repr((self.seed, self._stream, self._position))
        return int(__import__("random").Random(key).getrandbits(count))


ENTROPY = Entropy()


def _seed_numpy(module: "Any", seed: int) -> None:
    module.seed(seed)
    for name in ("bit_generator", "_bit_generator"):  # what default_rng() asks when given no seed
        if hasattr(getattr(module, name, None), "randbits"):
            getattr(module, name).randbits = ENTROPY.bits


SEEDERS = {
    "random": lambda module, seed: module.seed(seed),
    "numpy.random": _seed_numpy,
    "torch": lambda module, seed: module.manual_seed(seed),
    "paddle": lambda module, seed: module.seed(seed),
    "cupy": lambda module, seed: module.random.seed(seed),
    "tensorflow": lambda module, seed: module.compat.v1.set_random_seed(seed),
}


def draws() -> "Any":
    """The next number of each shared generator: equal for two runs that drew equally much."""
    states: "Any" = {"entropy": ENTROPY.requests}
    random, numpy_random = sys.modules.get("random"), sys.modules.get("numpy.random")
    if random and hasattr(random, "random"):  # a file beside the script may have that name
        states["random"] = random.random()
    if numpy_random and hasattr(numpy_random, "random"):
        states["numpy"] = numpy_random.random()
    return states


def has_drawn(states: "Any") -> bool:
    """Whether the seed can have mattered, going by what `draws` gave."""
    untouched = {"entropy": 0}
    if "random" in states:
        untouched["random"] = sys.modules["random"].Random(ENTROPY.seed).random()
    if "numpy" in states:
        untouched["numpy"] = sys.modules["numpy.random"].RandomState(ENTROPY.seed).random_sample()
    others = sys.modules.keys() & SEEDERS.keys() - {"random", "numpy.random"}
    return bool(states != untouched or others)


def seed_all(seed: int) -> None:
    ENTROPY.seed = seed
    if hasattr(os, "register_at_fork"):  # Python 3.6 lacks it
        os.register_at_fork(before=ENTROPY.advance, after_in_child=ENTROPY.enter_child)
    AfterImport({name: partial(seeder, seed=seed) for name, seeder in SEEDERS.items()})


class AfterImport:
    """An import hook that finds nothing itself: it lets the real loader run, and then acts."""

    def __init__(self, actions: "Any") -> None:
        self._pending = actions
        for name in actions.keys() & sys.modules.keys():
            self._act(name)
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        if name not in self._pending:
            return None
        spec = self._find_with_later_finders(name, path, target)
        # A loader that is a class serves other modules too, so it is left alone.
        if spec and spec.loader and not isinstance(spec.loader, type):
            execute = spec.loader.exec_module

            def execute_and_act(module: "Any") -> None:
                execute(module)
                if module.__name__ == name and name in self._pending:
                    self._act(name)

            spec.loader.exec_module = execute_and_act
        return spec

    def _find_with_later_finders(self, name: str, path: "Any", target: "Any") -> "Any":
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if hasattr(finder, "find_spec"):
                spec = finder.find_spec(name, path, target)
                if spec:
                    return spec
        return None

    def _act(self, name: str) -> None:
        try:
            self._pending.pop(name)(sys.modules[name])
        except Exception:  # a release without that call: its numbers will be seen to vary
            return
