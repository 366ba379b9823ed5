"""Keeps calls from repeating each other's random numbers.

A generator that is pickled, or seeded at an import, would give every interpreter the same stream.
NumPy is looked for among the loaded modules, so that Salvo never imports it.
"""

from __future__ import annotations

import hashlib
import os
import pickle
import random
import struct
import sys
import threading


def is_generator(value: object) -> bool:
    if isinstance(value, random.Random):
        return not isinstance(value, random.SystemRandom)
    numpy = sys.modules.get("numpy.random")
    return numpy is not None and isinstance(value, (numpy.Generator, numpy.RandomState))


def global_generator(module: str) -> object:
    """Returns the generator behind the functions of "random" or "numpy.random"."""
    return __import__(module, fromlist=["shuffle"]).shuffle.__self__


def module_of(generator: object) -> str | None:
    """Returns the name that global_generator has for a generator, if any."""
    names = (name for name in ("random", "numpy.random") if name in sys.modules)
    return next((name for name in names if global_generator(name) is generator), None)


def state(generator: object) -> bytes:
    return pickle.dumps(generator.getstate() if isinstance(generator, random.Random) else generator, 4)


def reseed(generator: object, entropy: bytes) -> None:
    digest = hashlib.sha256(entropy).digest()
    if isinstance(generator, random.Random):
        generator.seed(int.from_bytes(digest, "little"))
        return
    numpy, words = sys.modules["numpy.random"], struct.unpack("<8I", digest)
    if isinstance(generator, numpy.RandomState):
        generator.seed(words)
    elif isinstance(generator, numpy.Generator):
        # Unlike a new state, this also changes what spawn() gives.
        generator.bit_generator.__init__(numpy.SeedSequence(words))


def reseed_globals() -> None:
    """Undoes any seed that an earlier call or an import has set."""
    entropy = os.urandom(32)
    random.seed(int.from_bytes(entropy[:16], "little"))
    if (numpy := sys.modules.get("numpy.random")) is not None:
        numpy.seed(struct.unpack("<4I", entropy[16:]))


class Uses:
    """Counts the calls that each generator of the script has gone into."""

    def __init__(self) -> None:
        self._counts: dict[int, tuple[object, int]] = {}
        self._prune_at = 1024
        self._lock = threading.RLock()

    def next(self, generator: object) -> int:
        with self._lock:
            _, count = self._counts.get(id(generator), (None, 0))
            self._counts[id(generator)] = generator, count + 1
            if len(self._counts) > self._prune_at:
                # Generators take no weak references. Two references are the entry's and the argument's.
                self._counts = {key: entry for key, entry in self._counts.items() if sys.getrefcount(entry[0]) > 2}
                self._prune_at = 1024 + 2 * len(self._counts)
        return count


# All Executors share it, or each would start a generator's streams over.
uses = Uses()
