"""Turns a call into a key, a payload and blobs.

The function, each class of the arguments, and each argument that is no small scalar is a piece, with a
pickle of its own. So whichever of them many calls share travels once. Pieces that share an object are
pickled together, since a call must find it shared.
"""

from __future__ import annotations

import binascii
import functools
import io
import linecache
import os
import pickle
import shlex
import sys
import types
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import cloudpickle

from . import _commands, _generators, _interpreter, _script, _titles
from ._identity import CACHED_FUNCTION, SCALARS, Walk, canonical, digest_of, in_main
from ._interpreter import FUNCTION, KEEP, KEEP_CLASSES, ONCE, ONCE_CLASSES, WHOLE, Inline, Spec, Target
from ._link import Link
from ._modules import Closure
from ._results import NO_CLASSES, by_name

# Sizes in bytes. A larger pickle is a blob, and a larger buffer, such as an array's, a blob apart from its pickle.
_MAX_INLINE = 512
_MAX_PAYLOAD = 2048
_MAX_IN_BAND = 1 << 16
# Each file that a call names is looked at before and after it.
_MAX_FILES = 64
_K = TypeVar("_K")
_V = TypeVar("_V")
_NUMBERS = SCALARS - {str, bytes}
_START = os.path.join(os.path.dirname(os.path.abspath(__file__)), "_start.py")


@dataclass(frozen=True)
class Options:
    """What Executor.options has been told."""

    task: tuple[tuple[str, str], ...] = ()  # As in a task file.
    name: str = ""
    version: str | None = None
    resume: bool = True


class Packed(NamedTuple):
    """A call that is ready to be sent."""

    stage: str
    fields: bytes
    parents: Sequence[Future[object]]
    classes: Mapping[str, type]


class _Pickle(NamedTuple):
    inline: bytes | None
    blobs: tuple[str, ...]


class _Piece:
    def __init__(self, value: object, known: dict[type, _Piece] | None = None) -> None:
        """With known, classes become pieces of their own, and are kept there."""
        self.value = value
        self.classes: dict[type, _Piece] = {}
        self.pickled: _Pickle | None = None

        def elsewhere(cls: type) -> bytes:
            assert known is not None
            self.classes[cls] = known[cls] = known.get(cls) or _Piece(cls)
            return known[cls].walk.digest

        self.walk = Walk(value, None if known is None else elsewhere)


def _cached_function(function: Callable[..., object], maxsize: int | None, typed: bool) -> object:
    return functools.lru_cache(maxsize, typed)(function)


class _Pickler(cloudpickle.CloudPickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, piece: _Piece, in_band: Callable[[pickle.PickleBuffer], bool]) -> None:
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
        reduced: object = super().reducer_override(value)
        return reduced


def _is_small(value: object) -> bool:
    if type(value) in _NUMBERS:
        return True
    if type(value) is tuple:
        return len(value) <= 16 and all(type(item) is not tuple and _is_small(item) for item in value)
    return (type(value) is str or type(value) is bytes) and len(value) <= 256


def _files(values: Iterable[object]) -> tuple[str, ...]:
    """Returns the strings that look like paths."""
    found: list[str] = []
    for value in values:
        if type(value) is tuple:
            found += _files(value)
        elif type(value) is str and ("." in value or "/" in value) and value.isprintable():
            found.append(value)
    return tuple(found[:_MAX_FILES])


def _holds_data(function: object) -> bool:
    """Tells whether a function brings along arguments that a call might change, as a method does its object."""
    if isinstance(function, functools.partial):
        return _holds_data(function.func) or not all(map(_is_small, [*function.args, *function.keywords.values()]))
    if isinstance(function, (types.MethodType, types.BuiltinMethodType)):
        return not isinstance(function.__self__, (type, types.ModuleType, type(None)))
    return not isinstance(function, (types.FunctionType, type, CACHED_FUNCTION))


@functools.lru_cache(16)
def _absolute(path: tuple[str, ...], folder: str) -> tuple[str, ...]:
    return tuple(os.path.normpath(os.path.join(folder, entry)) for entry in path)


def _key(facts: bytes | None) -> str:
    return binascii.b2a_base64(os.urandom(16) if facts is None else digest_of(facts))[:22].decode().replace("+", "-").replace("/", "_")


class _Context(NamedTuple):
    """What calls with the same function and modules have in common."""

    facts: bytes | None  # None if such calls are not to be resumed.
    options: str
    blob: str


class Packer:
    """Packs the calls of one job. One thread at a time may use it."""

    def __init__(self, link: Link) -> None:
        self.link = link
        self._environment = dict(os.environ)
        self._folder = os.getcwd()
        self._sent: set[bytes] = set()
        self._pickles: dict[bytes, _Pickle] = {}
        self._closures: dict[object, Closure] = {}
        self._contexts: dict[object, _Context] = {}
        self._options: dict[object, str] = {}
        self._versions: dict[str, bytes] = {}
        self._generation = 0
        self._warnings: set[str] = set()

    def blob(self, data: bytes | memoryview) -> str:
        digest = digest_of(data)
        if digest not in self._sent:
            self.link.put_blob(digest, data)
            self._sent.add(digest)
        return digest.hex() + ","

    def options_text(self, options: tuple[tuple[str, str], ...]) -> str:
        if options not in self._options:
            self._options[options] = self.link.format_options(options)
        return self._options[options]

    def _place(self, options: Options, folder: str) -> tuple[tuple[tuple[str, str], ...], list[object], dict[str, str]]:
        """Returns a task's options with its folder, those of them that change its result, and its variables."""
        task = dict(options.task)
        folder = os.path.normpath(os.path.join(folder, task.get("dir", "")))
        listed = tuple(option for option in options.task if option[0] != "dir") + ((("dir", folder),) if folder != self._folder else ())
        decisive = [option for option in options.task if option[0] in ("env", "mpi-ranks")]
        given = {name: value for name, _, value in (v.partition("=") for k, v in options.task if k == "env")}
        return listed, [decisive, os.path.relpath(folder, self.link.directory), options.version], self._environment | given

    def _with_variables(self, options: Options, names: Iterable[str]) -> Options:
        """Adds those of some variables that the script has set since the job started."""
        now = ((name, os.environ[name]) for name in sorted(os.environ.keys() & names) if _commands.lasting(name))
        changed = [("env", f"{name}={value}") for name, value in now if self._environment.get(name) != value]
        return replace(options, task=(*changed, *options.task)) if changed else options

    def command(self, command: str, options: Options) -> Packed:
        if "\0" in command or not command.strip():
            raise ValueError("a command must not be empty, or hold a null character")
        if len(os.fsencode(command)) > 1_000_000:
            raise ValueError("a command holds at most 1,000,000 bytes")
        options = self._with_variables(options, _commands.variables(command))
        listed, facts, environment = self._place(options, os.getcwd())
        stage = _titles.stage(options.name or os.path.basename(command.split()[0]).partition(".")[0])
        facts += [stage, _commands.facts(command, dict(listed).get("dir", self._folder), environment)]
        fields = _key(canonical(facts) if options.resume else None), stage, self.options_text(listed), command, "", "", ""
        return Packed(stage, os.fsencode("\0".join(fields)), (), {})

    def pickle(self, piece: _Piece, *, shared: bool) -> _Pickle:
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
            _remember(self._pickles, walk.digest, piece.pickled)
        return piece.pickled

    def _closure(self, modules: frozenset[str], path: tuple[str, ...]) -> Closure:
        closure = self._closures.get((modules, path))
        if closure is None or not closure.is_current():
            closure = Closure(modules, path)
            _remember(self._closures, (modules, path), closure)
        elif closure.versions.items() <= self._versions.items():
            return closure
        # An interpreter cannot unload a module, so a new version of one calls for another program.
        if any(self._versions.setdefault(name, version) != version for name, version in closure.versions.items()):
            self._versions.update(closure.versions)
            self._generation += 1
        return closure

    def _warn(self, message: str) -> None:
        if message not in self._warnings:
            self._warnings.add(message)
            frame, level = sys._getframe(), 1
            while frame.f_back and frame.f_globals.get("__package__") == __package__:
                frame, level = frame.f_back, level + 1
            warnings.warn(message, RuntimeWarning, stacklevel=level)

    def _assigned(self, closure: Closure) -> _Piece | None:
        """Returns what the script may have changed in the user's modules, if anything."""
        found = _script.assigned(closure.sources)
        piece = _Piece(found) if found else None
        if piece and not piece.walk.complete:
            for (owner, name), value in list(found):
                if not Walk(value).complete:
                    self._warn(f"{owner.__name__}.{name} cannot be pickled, so calls have it as the import leaves it")
                    found = [entry for entry in found if entry[0] != (owner, name)]
            piece = _Piece(found)
        return piece

    def context(self, walks: Sequence[Walk], stage: str, options: Options) -> _Context:
        """The first walk is the function's."""
        folder = os.getcwd()
        path = _absolute(tuple(sys.path), folder)
        modules = frozenset([module for walk in walks for module in walk.modules])
        closure = self._closure(modules, path)
        assigned = self._assigned(closure)
        if assigned:
            walks, modules = [*walks, assigned.walk], modules | assigned.walk.modules
            closure = self._closure(modules, path)
        names = closure.names.union(*(walk.names for walk in walks))
        doubt = closure.doubt or next((walk.doubt for walk in walks if walk.doubt), "")
        if closure.missing and {"sys", "path"} <= names and not names.isdisjoint(("insert", "append", "extend")):
            doubt = doubt or "it imports a module that is not on sys.path now"
        if doubt:  # Whatever it imports must at least be up to date in the interpreters.
            closure = self._closure(modules | _own_modules(path), path)
        strings: frozenset[str] = frozenset()
        if not names.isdisjoint(("environ", "getenv")):
            strings = frozenset(closure.strings.union(*(walk.strings for walk in walks)))
            options = self._with_variables(options, strings)
        complete = all(walk.complete for walk in walks)
        argv = () if names.isdisjoint(("argv", "parse_args", "parse_known_args")) else tuple(sys.argv)
        seeds = _script.seeds() if "random" in names or not modules.isdisjoint(("random", "numpy.random")) else ()
        of_script = argv, seeds, assigned and assigned.walk.digest
        known = closure, self._generation, walks[0].digest, stage, options, folder, doubt, complete, strings, of_script
        if known in self._contexts:
            return self._contexts[known]

        listed, facts, environment = self._place(options, folder)
        variables = sorted((name, environment[name]) for name in strings if name in environment and _commands.lasting(name))
        facts += [stage, self._closure(modules, path).digest, variables, of_script]
        resumable = options.resume and complete and (not doubt or options.version is not None)
        if options.resume and not resumable and not self.link.temporary:
            advice = "; if you vouch for its code, give options(version=...)" if complete else ""
            self._warn(f"calls of {stage} will run again in each run, since {doubt}{advice}")
        program = shlex.join(["exec", sys.executable, _START, str(self._generation)])
        files = _files([*walks[0].strings, *sorted(closure.strings)])
        cells = {file: linecache.getlines(file) for file in walks[0].files if not os.path.exists(file)}
        loaded = [name for name in closure.sources if name in sys.modules]
        changes = assigned and (loaded, cloudpickle.dumps((assigned.value, assigned.walk.generators)))
        context = _Context(
            digest_of(canonical(facts)) if resumable else None,
            self.options_text((*listed, ("resident-program", program))),
            self.blob(pickle.dumps((sys.version_info[:2], path, sys.argv, closure.sources, cells, files, changes), 4)),
        )
        _remember(self._contexts, known, context)
        return context


def _own_modules(path: tuple[str, ...]) -> frozenset[str]:
    """Returns the loaded modules that are not installed ones."""
    own = tuple(folder + os.sep for folder in path if not folder.startswith((sys.prefix, sys.base_prefix)) and "-packages" not in folder)
    return frozenset(
        name for name, module in sys.modules.copy().items() if str(getattr(module, "__dict__", {}).get("__file__")).startswith(own)
    )


def _remember(cache: dict[_K, _V], key: _K, value: _V) -> None:
    if len(cache) >= 1024:
        del cache[next(iter(cache))]
    cache[key] = value


class Function:
    """A function as it is now, for one call or for all of a map."""

    def __init__(self, packer: Packer, function: Callable[..., object], options: Options, steady: Sequence[bool] = ()) -> None:
        """steady tells for each argument whether an object that comes again is sure to be unchanged."""
        self._packer, self._options, self._steady = packer, options, steady
        self._piece = _Piece(function)
        self._reusable = not _holds_data(function)
        self._name = _titles.name_of(function)
        self._stage = _titles.stage(options.name or self._name)
        self._classes: dict[type, _Piece] = {}
        self._last: dict[Target, _Piece] = {}
        self._contexts: dict[object, _Context] = {}
        self._known = by_name(self._piece.walk.classes) if self._piece.walk.classes else NO_CLASSES

    def freeze(self) -> None:
        """Takes the pickle at the same moment as the digest, before an iterator can change what the function uses."""
        self._packer.pickle(self._piece, shared=True)

    def _argument(self, target: int | str, value: object) -> _Piece:
        piece = self._last.get(target)
        if piece is None or piece.value is not value:
            piece = _Piece(value, self._classes)
        if isinstance(target, int) and target < len(self._steady) and self._steady[target]:
            self._last[target] = piece
        return piece

    def _split(self, args: tuple[object, ...], kwargs: Mapping[str, object]) -> tuple[dict[Target, _Piece], Inline]:
        """Returns a call's pieces in the order in which they are loaded, and the rest of its arguments."""
        if not kwargs and all(map(_is_small, args)):
            return {FUNCTION: self._piece}, (args, {})
        given: list[tuple[int | str, object]] = [*enumerate(args), *kwargs.items()]
        large = {target: self._argument(target, value) for target, value in given if not _is_small(value)}
        walks = sorted((piece.walk for piece in (self._piece, *large.values())), key=lambda walk: len(walk.mutable))
        smaller = set().union(*(walk.mutable for walk in walks[:-1]))
        apart = len(smaller) == sum(len(walk.mutable) for walk in walks[:-1]) and smaller.isdisjoint(walks[-1].mutable)
        if not apart or not all(walk.complete for walk in walks):
            return {WHOLE: _Piece((self._piece.value, args, kwargs))}, ((), {})
        pieces: dict[Target, _Piece] = {FUNCTION: self._piece}
        pieces.update((cls.walk.digest, cls) for piece in large.values() for cls in piece.classes.values())
        pieces.update(large.items())
        rest = tuple(None if at in large else value for at, value in enumerate(args))
        return pieces, (rest, {name: None if name in large else value for name, value in kwargs.items()})

    def _context(self, walks: list[Walk]) -> _Context:
        others = [walk for walk in walks if walk is not self._piece.walk]
        known = tuple([(frozenset(walk.modules), frozenset(walk.names), walk.doubt) for walk in others])
        context = self._contexts.get(known)
        if context is None:
            context = self._packer.context([self._piece.walk, *others], self._stage, self._options)
            _remember(self._contexts, known, context)
        return context

    def pack(self, args: tuple[object, ...], kwargs: Mapping[str, object]) -> Packed:
        packer = self._packer
        pieces, inline = self._split(args, kwargs)
        walks = [piece.walk for piece in pieces.values()]
        if not all(walk.complete for walk in walks):  # What cannot be pickled gets that error, and no warning.
            for piece in pieces.values():
                packer.pickle(piece, shared=True)
        context = self._context(walks)
        blobs, files, classes = context.blob, _files([*inline[0], *inline[1].values()]), self._known
        specs: list[Spec] = []
        facts: list[object] = [context.facts, inline]
        parents: list[Future[object]] = []
        for target, piece in pieces.items():
            walk, shared = piece.walk, target is FUNCTION or isinstance(target, bytes)
            pickled = packer.pickle(piece, shared=shared)
            uses = tuple(map(_generators.uses.next, walk.generators))
            kept = shared and not walk.futures and (self._reusable or target is not FUNCTION)
            life = (KEEP_CLASSES if kept else ONCE_CLASSES) if walk.classes else (KEEP if kept else ONCE)
            specs.append((target, pickled.inline, len(pickled.blobs), len(walk.futures), uses, life))
            facts.append((target, walk.digest, uses))
            blobs += "".join(pickled.blobs)
            parents += walk.futures
            if target is not FUNCTION:
                files = (files + _files(walk.strings))[:_MAX_FILES]
        if len(pieces) > 1 or WHOLE in pieces:
            classes = by_name([cls for walk in walks for cls in walk.classes])

        commands = [at for at, parent in enumerate(parents) if getattr(parent, "is_command", False)]
        payload = pickle.dumps((inline, specs, files, commands), 4)
        if len(payload) > _MAX_PAYLOAD:
            blobs, word = blobs + packer.blob(payload), "-"
        else:
            word = binascii.b2a_base64(payload, newline=False).decode()
        title = _titles.title(self._name, args, kwargs)
        key = _key(None if context.facts is None else canonical(facts))
        fields = f"{key}\0{self._stage}\0{context.options}\0{title}\0{word}\0{blobs}\0"
        return Packed(self._stage, os.fsencode(fields), tuple(parents), classes)
