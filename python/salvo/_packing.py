"""Turns a call into a key, a payload and blobs.

Pieces that share an object are pickled together, since a call must find it shared.
"""

from __future__ import annotations

import binascii
import functools
import os
import pickle
import types
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future

from . import _generators, _titles
from ._context import MAX_FILES, Context, Options, Packed, Packer, file_names, key_of
from ._identity import CACHED_FUNCTION, SCALARS, Walk, canonical
from ._interpreter import FUNCTION, KEEP, KEEP_CLASSES, ONCE, ONCE_CLASSES, WHOLE, Inline, Spec, Target
from ._pieces import Piece, remember
from ._results import NO_CLASSES, by_name

_MAX_PAYLOAD = 2048
_NUMBERS = SCALARS - {str, bytes}


def _is_small(value: object) -> bool:
    if type(value) in _NUMBERS:
        return True
    if type(value) is tuple:
        return len(value) <= 16 and all(type(item) is not tuple and _is_small(item) for item in value)
    return (type(value) is str or type(value) is bytes) and len(value) <= 256


def _holds_data(function: object) -> bool:
    """Tells whether a function brings along arguments that a call might change, as a method does its object."""
    if isinstance(function, functools.partial):
        return _holds_data(function.func) or not all(map(_is_small, [*function.args, *function.keywords.values()]))
    if isinstance(function, (types.MethodType, types.BuiltinMethodType)):
        return not isinstance(function.__self__, (type, types.ModuleType, type(None)))
    return not isinstance(function, (types.FunctionType, type, CACHED_FUNCTION))


class Function:
    """A function as it is now, for one call or for all of a map."""

    def __init__(self, packer: Packer, function: Callable[..., object], options: Options, steady: Sequence[bool] = ()) -> None:
        """steady tells for each argument whether an object that comes again is sure to be unchanged."""
        self._packer, self._options, self._steady = packer, options, steady
        self._piece = Piece(function)
        self._reusable = not _holds_data(function)
        self._name = _titles.name_of(function)
        self._stage = _titles.stage(options.name or self._name)
        self._classes: dict[type, Piece] = {}
        self._last: dict[Target, Piece] = {}
        self._contexts: dict[object, Context] = {}
        self._known = by_name(self._piece.walk.classes) if self._piece.walk.classes else NO_CLASSES

    def freeze(self) -> None:
        """Takes the pickle at the same moment as the digest, before an iterator can change what the function uses."""
        self._packer.pickles.pickle(self._piece, shared=True)

    def _argument(self, target: int | str, value: object) -> Piece:
        piece = self._last.get(target)
        if piece is None or piece.value is not value:
            piece = Piece(value, self._classes)
        if isinstance(target, int) and target < len(self._steady) and self._steady[target]:
            self._last[target] = piece
        return piece

    def _split(self, args: tuple[object, ...], kwargs: Mapping[str, object]) -> tuple[dict[Target, Piece], Inline]:
        """Returns a call's pieces in the order in which they are loaded, and the rest of its arguments."""
        if not kwargs and all(map(_is_small, args)):
            return {FUNCTION: self._piece}, (args, {})
        given: list[tuple[int | str, object]] = [*enumerate(args), *kwargs.items()]
        large = {target: self._argument(target, value) for target, value in given if not _is_small(value)}
        walks = sorted((piece.walk for piece in (self._piece, *large.values())), key=lambda walk: len(walk.mutable))
        smaller = set().union(*(walk.mutable for walk in walks[:-1]))
        apart = len(smaller) == sum(len(walk.mutable) for walk in walks[:-1]) and smaller.isdisjoint(walks[-1].mutable)
        if not apart or not all(walk.complete for walk in walks):
            return {WHOLE: Piece((self._piece.value, args, kwargs))}, ((), {})
        pieces: dict[Target, Piece] = {FUNCTION: self._piece}
        pieces.update((cls.walk.digest, cls) for piece in large.values() for cls in piece.classes.values())
        pieces.update(large.items())
        rest = tuple(None if at in large else value for at, value in enumerate(args))
        return pieces, (rest, {name: None if name in large else value for name, value in kwargs.items()})

    def _context(self, walks: list[Walk]) -> Context:
        others = [walk for walk in walks if walk is not self._piece.walk]
        known = tuple([(frozenset(walk.modules), frozenset(walk.names), walk.doubt) for walk in others])
        context = self._contexts.get(known)
        if context is None:
            context = self._packer.context([self._piece.walk, *others], self._stage, self._options)
            remember(self._contexts, known, context)
        return context

    def pack(self, args: tuple[object, ...], kwargs: Mapping[str, object]) -> Packed:
        packer = self._packer
        pieces, inline = self._split(args, kwargs)
        walks = [piece.walk for piece in pieces.values()]
        if not all(walk.complete for walk in walks):  # What cannot be pickled gets that error, and no warning.
            for piece in pieces.values():
                packer.pickles.pickle(piece, shared=True)
        context = self._context(walks)
        blobs, files, classes = context.blob, file_names([*inline[0], *inline[1].values()]), self._known
        specs: list[Spec] = []
        facts: list[object] = [context.facts, inline]
        parents: list[Future[object]] = []
        for target, piece in pieces.items():
            walk, shared = piece.walk, target is FUNCTION or isinstance(target, bytes)
            pickled = packer.pickles.pickle(piece, shared=shared)
            uses = tuple(map(_generators.uses.next, walk.generators))
            kept = shared and not walk.futures and (self._reusable or target is not FUNCTION)
            life = (KEEP_CLASSES if kept else ONCE_CLASSES) if walk.classes else (KEEP if kept else ONCE)
            specs.append((target, pickled.inline, len(pickled.blobs), len(walk.futures), uses, life))
            facts.append((target, walk.digest, uses))
            blobs += "".join(pickled.blobs)
            parents += walk.futures
            if target is not FUNCTION:
                files = (files + file_names(walk.strings))[:MAX_FILES]
        if len(pieces) > 1 or WHOLE in pieces:
            classes = by_name([cls for walk in walks for cls in walk.classes])

        commands = [at for at, parent in enumerate(parents) if getattr(parent, "is_command", False)]
        payload = pickle.dumps((inline, specs, files, commands), 4)
        if len(payload) > _MAX_PAYLOAD:
            blobs, word = blobs + packer.pickles.blob(payload), "-"
        else:
            word = binascii.b2a_base64(payload, newline=False).decode()
        title = _titles.title(self._name, args, kwargs)
        key = key_of(None if context.facts is None else canonical(facts))
        fields = f"{key}\0{self._stage}\0{context.options}\0{title}\0{word}\0{blobs}\0"
        return Packed(self._stage, os.fsencode(fields), tuple(parents), classes)
