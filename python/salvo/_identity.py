"""The digest of an object: equal in two runs if the object is, and different if it could behave differently.

A pickle will not do. It holds file names, line numbers and random ids of classes, has sets in the order
of the hash seed, and differs by which equal strings happen to be one object.
"""

from __future__ import annotations

import dis
import enum
import functools
import hashlib
import io
import marshal
import os
import pickle
import sys
import types
import typing
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import Future
from typing import NamedTuple

import cloudpickle

from . import _generators, _hints
from ._modules import LOADERS

SCALARS = frozenset({type(None), bool, int, float, complex, str, bytes})
CACHED_FUNCTION = type(functools.lru_cache(len))

# These say where a class was written, or are derived from the rest of it.
_NOT_OF_A_CLASS = {"__dict__", "__weakref__", "__firstlineno__", "__slotnames__", "_abc_impl", "_value2member_map_"}
_NOT_OF_A_CLASS |= {"__annotate__", "__annotate_func__", "__classdictcell__"}
# Cloudpickle has names of its own for these, such as the class of int | None.
_BUILT_IN = frozenset(cls for cls in vars(types).values() if isinstance(cls, type))
# The strings that are noted, as they may name files or variables.
_MAX_STRINGS = 256
# To order a set is to walk its members twice, so sets within sets could take for ever.
_MAX_TRIALS = 1 << 20

_cloudpickler = cloudpickle.CloudPickler(io.BytesIO())


def digest_of(data: bytes | memoryview) -> bytes:
    return hashlib.sha256(data).digest()[:16]


def canonical(plain: object) -> bytes:
    """Encodes scalars, and tuples and lists of them. Unlike later ones, version 2 ignores which are one object."""
    return marshal.dumps(plain, 2)  # type: ignore[arg-type]


class _Code(NamedTuple):
    digest: bytes
    globals: tuple[str, ...]
    names: frozenset[str]
    loaders: frozenset[str]
    strings: tuple[str, ...]
    imports: frozenset[tuple[int, str]]  # How many dots come before each name.


def _constant(value: object) -> object:
    if isinstance(value, types.CodeType):
        return ["code", _read_code(value).digest]
    if isinstance(value, frozenset):
        return ["set", sorted(canonical(_constant(item)) for item in value)]
    if isinstance(value, slice):
        return ["slice", _constant((value.start, value.stop, value.step))]
    return tuple(map(_constant, value)) if isinstance(value, tuple) else value


@functools.lru_cache(4096)
def _read_code(code: types.CodeType) -> _Code:
    steps = list(dis.get_instructions(code))
    listing: list[object] = []
    used: dict[str, None] = {}
    imports: set[tuple[int, str]] = set()
    for at, step in enumerate(steps):
        if step.argval == "__firstlineno__" and step.opname == "STORE_NAME":
            listing.pop()
        listing.append((step.opname, _constant(code.co_consts[step.arg or 0]) if step.opcode in dis.hasconst else step.arg))
        if step.opname in ("LOAD_GLOBAL", "STORE_GLOBAL", "DELETE_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"):
            used[step.argval] = None
        elif step.opname == "IMPORT_NAME":
            level, members = [s.argval for s in steps[max(at - 8, 0) : at] if s.opname != "EXTENDED_ARG"][-2:]
            imports.update((level, name.lstrip(".")) for name in [step.argval, *(f"{step.argval}.{m}" for m in members or ())])
    names, strings = set(code.co_names), []
    for constant in code.co_consts:
        strings += [s for s in (constant if isinstance(constant, tuple) else [constant]) if isinstance(s, str)]
        if isinstance(constant, types.CodeType):
            inner = _read_code(constant)
            used.update(dict.fromkeys(inner.globals))
            names |= inner.names
            strings += inner.strings
            imports |= inner.imports
    counts = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags
    variables = code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars
    digest = digest_of(canonical((code.co_name, counts, variables, getattr(code, "co_exceptiontable", b""), listing)))
    loaders = LOADERS & (names - {"exec"} | set(used))  # Other libraries have methods of that name.
    return _Code(digest, tuple(used), frozenset(names), loaders, tuple(strings), frozenset(imports))


def _by_reference(value: object) -> bool:
    """Tells whether a function or a class is pickled as its name."""
    try:
        return getattr(value, "__module__", None) != "__main__" and _cloudpickler.reducer_override(value) is NotImplemented
    except NameError:  # It has begun to pickle the annotations.
        return False


def in_main(value: object) -> bool:
    return type(value) is CACHED_FUNCTION and (value.__module__ == "__main__" or "<locals>" in getattr(value, "__qualname__", ""))


def numba_parts(value: object) -> dict[str, object] | None:
    """Returns what a Numba function is rebuilt from. Its own pickle hides the code in bytes, and has a random id."""
    if not str(type(value).__module__).startswith("numba.") or not hasattr(value, "_reduce_states"):
        return None
    return dict(value._reduce_states())


class Walk:
    """One pass over an object and all that it refers to.

    With elsewhere, a class that is pickled by value is not walked: that function gives its digest.
    """

    def __init__(self, value: object, elsewhere: Callable[[type], bytes] | None = None) -> None:
        self.modules: set[str] = set()  # Those that the interpreter will import.
        self.names: set[str] = set()  # Of the variables and attributes in its code.
        self.files: set[str] = set()  # In which that code was written.
        self.strings: dict[str, None] = {}
        self.mutable: set[int] = set()  # The ids of what a call might change.
        self.futures: list[Future[object]] = []
        self.generators: list[object] = []
        self.classes: list[type] = []
        self.doubt = ""  # Why code may run that the digest does not cover.
        self.complete = True

        self._elsewhere = elsewhere
        self._hash = hashlib.sha256()
        self._seen: dict[int, tuple[int, object]] = {}  # It keeps objects alive, so that ids stay theirs.
        self._packages: set[str] = set()
        self._in_class = self._trials = 0
        try:
            self._add(value)
        except Exception as error:  # If it cannot be pickled either, the pickler will say why.
            self.doubt, self.complete = f"it cannot be compared with earlier calls ({type(error).__name__})", False
        self.digest = self._hash.digest()[:16]
        for package in self._packages:
            self._add_submodules(package)

    def _add_submodules(self, package: str) -> None:
        for name in self.names:
            if (module := f"{package}.{name}") in sys.modules and module not in self.modules:
                self.modules.add(module)
                self._add_submodules(module)

    def _put(self, *plain: object) -> None:
        self._hash.update(canonical(plain))

    def _note(self, values: Iterable[object]) -> None:
        for value in values:
            if type(value) is str and len(value) < 4096 and len(self.strings) < _MAX_STRINGS:
                self.strings[value] = None

    def _add(self, value: object) -> None:
        kind = type(value)
        if type(value) is bytes:
            self._put("bytes", len(value))
            self._hash.update(value)
        elif kind in SCALARS:
            self._put(value)
            self._note([value])
        elif type(value) is tuple:
            self._add_items("tuple", value)
        elif type(value) is frozenset:
            self._add_set("frozenset", value)
        elif (seen := self._seen.get(id(value))) is not None:
            self._put("again", seen[0])
        else:
            self._seen[id(value)] = len(self._seen), value
            self._add_new(value)

    def _add_items(self, kind: str, items: Collection[object]) -> None:
        self._put(kind, len(items))
        kinds = set(map(type, items))
        if kinds <= SCALARS:
            self._hash.update(canonical(tuple(items)))
            if str in kinds and len(items) <= _MAX_STRINGS:
                self._note(items)
        else:
            for item in items:
                self._add(item)

    def _add_set(self, kind: str, items: Collection[object]) -> None:
        flat = SCALARS.issuperset(map(type, items))
        self._add_items(kind, sorted(items, key=canonical if flat else self._try))

    def _try(self, value: object) -> bytes:
        """Returns the digest of a set's member, and leaves the walk as it was."""
        self._trials += 1
        if self._trials > _MAX_TRIALS:
            raise RecursionError
        outer, self._hash = self._hash, hashlib.sha256()
        sizes = len(self._seen), len(self.futures), len(self.generators), len(self.classes)
        mutable, self.mutable = self.mutable, set()
        self._add(value)
        while len(self._seen) > sizes[0]:
            self._seen.popitem()
        del self.futures[sizes[1] :], self.generators[sizes[2] :], self.classes[sizes[3] :]
        inner, self._hash, self.mutable = self._hash, outer, mutable
        return inner.digest()

    def _add_new(self, value: object) -> None:
        if reduced := _hints.reduce(value):
            self._add(reduced)
        elif isinstance(value, type):
            self._add_class(value)
        elif type(value) is types.FunctionType:
            self._add_function(value)
        elif isinstance(value, types.ModuleType):
            self._add_module(value)
        elif isinstance(value, types.CodeType):
            self._put("code", _read_code(value).digest)
        elif isinstance(value, Future):
            self._put("future")
            self.futures.append(value)
        elif isinstance(value, pickle.PickleBuffer):
            self._put("buffer", value.raw().nbytes)
            self._hash.update(value.raw())
        elif isinstance(value, typing.TypeVar):
            self._put("type variable", value.__name__)
        elif parts := numba_parts(value):
            self._add((type(value), *(part for part in parts.items() if part[0] != "uuid")))
        elif in_main(value):
            self._add(("cached", value.__wrapped__, value.cache_parameters()))  # type: ignore[attr-defined]
        else:
            self._add_data(value)

    def _add_data(self, value: object) -> None:
        constant = isinstance(value, (enum.Enum, types.BuiltinFunctionType)) or type(value).__module__ == "numpy.dtypes"
        if not self._in_class and not constant:
            self.mutable.add(id(value))
        if type(value) is list:
            self._add_items("list", value)
        elif type(value) is dict:
            self._add_items("keys", value.keys())
            self._add_items("values", value.values())
        elif type(value) is set:
            self._add_set("set", value)
        elif not _generators.is_generator(value):
            self._add_reduced(value)
        elif module := _generators.module_of(value):
            self._add_name(module, "its generator")
            self.mutable.discard(id(value))
        else:
            self.generators.append(value)
            self._add_reduced(value)

    def _add_reduced(self, value: object) -> None:
        if isinstance(value, os.PathLike):
            self._note([os.path.join(".", os.fsdecode(value))])  # With a folder it counts as a path.
        reducer = _cloudpickler.dispatch_table.get(type(value))
        reduced = reducer(value) if reducer else value.__reduce_ex__(5)
        if isinstance(reduced, str):
            self._add_name(pickle.whichmodule(value, reduced), reduced)  # type: ignore[attr-defined]
            self.mutable.discard(id(value))
            return
        parts = [*reduced, None, None, None]
        if isinstance(value, (set, frozenset)) and parts[1] == (list(value),):
            parts[1] = frozenset(value)
        parts[3:5] = [part and tuple(part) for part in parts[3:5]]
        self._add_items("object", parts)

    def _add_name(self, module: str, name: str) -> None:
        self._put("name", module, name)
        self.modules.add(module)
        if name in LOADERS and module.partition(".")[0] in ("importlib", "_frozen_importlib_external", "runpy", "builtins"):
            self.doubt = f"it uses {name}"

    def _add_module(self, module: types.ModuleType) -> None:
        name = module.__name__
        if name in sys.modules and name not in cloudpickle.list_registry_pickle_by_value():
            self._add_name(name, "")
            if hasattr(module, "__path__"):
                self._packages.add(name)
        else:
            self._add(("module", {key: value for key, value in vars(module).items() if not key.startswith("__")}))

    def _add_function(self, function: types.FunctionType) -> None:
        if _by_reference(function):
            self._add_name(function.__module__ or pickle.whichmodule(function, function.__name__), function.__qualname__)  # type: ignore[attr-defined]
            return
        code, scope = _read_code(function.__code__), function.__globals__
        self._put("function", code.digest, function.__name__, function.__qualname__, function.__module__, function.__doc__)
        self.names |= code.names
        self.files.add(function.__code__.co_filename)
        self._note(code.strings)
        if code.loaders:
            self.doubt = f"{function.__qualname__} uses {min(code.loaders)}"
        for level, name in code.imports:
            package = (scope.get("__package__") or "").rsplit(".", level - 1)[0] if level else ""
            self.modules.add(f"{package}.{name}".strip("."))
        for name in code.globals:
            if type(scope.get(name)).__name__ == "lazy_import":  # As the first use of the name would.
                scope[name] = scope[name].resolve()
            if name in scope:
                self._put(name)
                self._add(scope[name])
        for cell in function.__closure__ or ():
            self._put("cell")
            if cell != types.CellType():
                self._add(cell.cell_contents)
        extras = function.__kwdefaults__, _hints.of(function), function.__dict__
        if function.__defaults__ or any(extras):
            self._add((function.__defaults__, *(tuple((extra or {}).items()) for extra in extras)))
        self._put("end")

    def _add_class(self, cls: type) -> None:
        if cls.__module__ == "builtins" or cls in _BUILT_IN or _by_reference(cls):
            self._add_name(cls.__module__, cls.__qualname__)
        elif self._elsewhere:
            self._put("class", self._elsewhere(cls))
        else:
            self.classes.append(cls)
            self._in_class += 1
            _hints.of(cls)
            self._add(("class", cls.__qualname__, type(cls), cls.__bases__))
            for name, member in vars(cls).items():
                if name not in _NOT_OF_A_CLASS and not isinstance(member, (types.MemberDescriptorType, types.GetSetDescriptorType)):
                    self._add((name, member))
            self._in_class -= 1
