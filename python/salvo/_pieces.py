"""The pieces of a call, and their pickles.

The function, each class of the arguments, and each argument that is no small scalar is a piece, with a
pickle of its own. So whichever of them many calls share travels once.
"""

from __future__ import annotations

import functools
import io
import os
import pickle
from collections.abc import Callable
from concurrent.futures import Future
from typing import NamedTuple, TypeVar

import cloudpickle

from . import _generators, _hints, _interpreter
from ._identity import Walk, digest_of, in_main, numba_parts
from ._link import Link

# Sizes in bytes. A larger pickle is a blob, and a larger buffer, such as an array's, a blob apart from its pickle.
_MAX_INLINE = 512
_MAX_IN_BAND = 1 << 16
_K = TypeVar("_K")
_V = TypeVar("_V")


class _Pickle(NamedTuple):
    inline: bytes | None
    blobs: tuple[str, ...]


class Piece:
    def __init__(self, value: object, known: dict[type, Piece] | None = None) -> None:
        """With known, classes become pieces of their own, and are kept there."""
        self.value = value
        self.classes: dict[type, Piece] = {}
        self.pickled: _Pickle | None = None

        def elsewhere(cls: type) -> bytes:
            assert known is not None
            self.classes[cls] = known[cls] = known.get(cls) or Piece(cls)
            return known[cls].walk.digest

        self.walk = Walk(value, None if known is None else elsewhere)


def _cached_function(function: Callable[..., object], maxsize: int | None, typed: bool) -> object:
    return functools.lru_cache(maxsize, typed)(function)


class _Pickler(cloudpickle.CloudPickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, piece: Piece, in_band: Callable[[pickle.PickleBuffer], bool]) -> None:
        super().__init__(file, protocol=5, buffer_callback=in_band)
        self._piece = piece
        self._futures = {future: at for at, future in enumerate(piece.walk.futures)}

    def reducer_override(self, value: object) -> object:
        if isinstance(value, Future):
            if value not in self._futures:  # The walk was cut short.
                self._futures[value] = len(self._futures)
                self._piece.walk.futures.append(value)
            return _interpreter.parent_result, (self._futures[value],)
        if isinstance(value, type) and value in self._piece.classes:
            return _interpreter.shared_class, (self._piece.classes[value].walk.digest,)
        if _generators.is_generator(value) and (module := _generators.module_of(value)):
            return _generators.global_generator, (module,)
        if in_main(value):
            return _cached_function, (value.__wrapped__, *value.cache_parameters().values())  # type: ignore[attr-defined]
        if parts := numba_parts(value):
            if "uuid" in parts:  # An interpreter keeps the code that it has compiled under this, with the globals as they were.
                walk = Walk(value)
                parts["uuid"] = (walk.digest if walk.complete else os.urandom(16)).hex()
            return functools.partial(type(value)._rebuild, **parts), ()  # type: ignore[attr-defined]
        reduced: object = _hints.reduce(value) or super().reducer_override(value)
        return reduced


class Pickles:
    """Sends a job each blob once."""

    def __init__(self, link: Link) -> None:
        self.link = link
        self._sent: set[bytes] = set()
        self._pickles: dict[bytes, _Pickle] = {}

    def blob(self, data: bytes | memoryview) -> str:
        digest = digest_of(data)
        if digest not in self._sent:
            self.link.put_blob(digest, data)
            self._sent.add(digest)
        return digest.hex() + ","

    def pickle(self, piece: Piece, *, shared: bool) -> _Pickle:
        walk = piece.walk
        piece.pickled = piece.pickled or (self._pickles.get(walk.digest) if walk.complete else None)
        if piece.pickled is not None:
            return piece.pickled
        file, buffers = io.BytesIO(), []

        def in_band(buffer: pickle.PickleBuffer) -> bool:
            if buffer.raw().nbytes > _MAX_IN_BAND:
                buffers.append(self.blob(buffer.raw()))
            return buffer.raw().nbytes <= _MAX_IN_BAND

        _Pickler(file, piece, in_band).dump((piece.value, walk.generators, walk.classes))
        if shared or file.tell() > _MAX_INLINE:
            piece.pickled = _Pickle(None, (self.blob(file.getbuffer()), *buffers))
        else:
            piece.pickled = _Pickle(file.getvalue(), tuple(buffers))
        if walk.complete and piece.pickled.blobs:
            remember(self._pickles, walk.digest, piece.pickled)
        return piece.pickled


def remember(cache: dict[_K, _V], key: _K, value: _V) -> None:
    if len(cache) >= 1024:
        del cache[next(iter(cache))]
    cache[key] = value
