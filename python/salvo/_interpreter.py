"""The resident program that runs calls, one at a time. docs/resident.md has its protocol.

A task's value has four words: the call's key, its payload, its blobs and the ids of its parents.
_packing.py makes them, and internal/calls/server.go puts them together.
"""

from __future__ import annotations

import base64
import functools
import hashlib
import importlib.machinery
import importlib.util
import linecache
import mmap
import os
import pickle
import struct
import subprocess
import sys
import traceback
from collections.abc import Callable, Collection, Sequence
from types import CodeType, ModuleType
from typing import BinaryIO, NamedTuple, Optional, Union, cast

from . import _generators, _results
from ._inputs import Inputs
from ._link import PROTOCOL, find_program, importing

# What a piece is: the function; a class, by its digest; an argument, by its place or name; or the whole call.
Target = Union[None, bytes, int, str]
FUNCTION, WHOLE = None, -1
# Whether a piece serves later calls too, and whether it defines classes.
ONCE, KEEP, ONCE_CLASSES, KEEP_CLASSES = range(4)
# A piece's target, its pickle unless that is its first blob, its numbers of blobs and of parents, for each of its
# generators the number of earlier calls that had it, and one of those four.
Spec = tuple[Target, Optional[bytes], int, int, tuple[int, ...], int]
Inline = tuple[tuple[object, ...], dict[str, object]]

_BLOB_HEADER = 64
_MAX_KEPT = 64


class _Blobs:
    """Reads the file that internal/store/blobs writes."""

    def __init__(self, directory: str) -> None:
        self._path = os.path.join(directory, "blobs.pack")
        self._checked: set[bytes] = set()

    def read(self, name: bytes) -> memoryview:
        """Returns a copy that a call may change. A large one is mapped, so the interpreters of a node share its pages."""
        place, check = name.split(b":")
        start = int(place) + _BLOB_HEADER
        # It is opened anew, since only then must NFS show what another node has written.
        with open(self._path, "rb", 0) as file:
            status, header = os.fstat(file.fileno()), os.pread(file.fileno(), _BLOB_HEADER, int(place))
            if status.st_uid != os.geteuid() or status.st_mode & 0o022:
                raise PermissionError(f"other users can write {self._path}, so its pickles are not run")
            size = int.from_bytes(header[16:24], "little")
            if header[:4].hex() != check.decode() or start + size > status.st_size:
                raise OSError(f"{self._path} is damaged: run the script again")
            if size <= 1 << 16:
                data = memoryview(bytearray(os.pread(file.fileno(), size, start)))
            else:
                skip = start % mmap.ALLOCATIONGRANULARITY
                data = memoryview(mmap.mmap(file.fileno(), skip + size, access=mmap.ACCESS_COPY, offset=start - skip))[skip:]
        if name not in self._checked and hashlib.sha256(data).digest()[:16] != header[:16]:
            raise OSError(f"{self._path} is damaged: run the script again")
        if size > 1 << 16:
            self._checked.add(name)
        return data


class _Loader(importlib.machinery.SourceFileLoader):
    """Runs the text that came with a call, whatever the file and its cached bytecode hold by now."""

    source: bytes

    def get_code(self, fullname: str) -> CodeType:
        return compile(self.source, self.path, "exec", dont_inherit=True)

    def exec_module(self, module: ModuleType) -> None:
        importing.append(module.__name__)
        try:
            super().exec_module(module)
        finally:
            importing.pop()
        _interpreter.reseed_module(module)


class _Sources:
    """Finds the user's modules among those that came with calls."""

    def __init__(self, inputs: Inputs) -> None:
        self.modules: dict[str, tuple[str, bool, bytes]] = {}
        self._inputs = inputs

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> importlib.machinery.ModuleSpec | None:
        if name not in self.modules:
            self._inputs.unforeseen.imported.add(name)
            return None
        file, is_package, source = self.modules[name]
        loader = _Loader(name, file)
        loader.source = source
        folders = [os.path.dirname(file)] if is_package else None
        return importlib.util.spec_from_file_location(name, file, loader=loader, submodule_search_locations=folders)


class _Loaded(NamedTuple):
    value: object
    generators: list[object]
    classes: list[type]
    states: list[bytes]  # Of the generators, as they came.
    life: int


class _Interpreter:
    def __init__(self, directory: str) -> None:
        self._directory = directory
        self._blobs = _Blobs(directory)
        self._inputs = Inputs(directory)
        self._sources = _Sources(self._inputs)
        sys.meta_path.insert(0, self._sources)
        self._own_path = list(sys.path)
        self._context: bytes = b""
        self._context_files: tuple[str, ...] = ()
        self._context_modules: Collection[str] = ()
        self._replaced: list[tuple[object, str, list[object]]] = []  # What each assignment of the script's found, if anything.
        self._kept: dict[tuple[bytes, ...], _Loaded] = {}
        self._fetcher: subprocess.Popen[bytes] | None = None
        # These belong to the call, or the piece, that is being loaded.
        self.shared: dict[bytes, object] = {}
        self.parents: list[tuple[int, bool]] = []
        self._classes: list[type] = []
        self._results: dict[int, object] = {}

    def reseed_module(self, module: ModuleType) -> None:
        """Gives a module's generators a stream of this interpreter's own. Its import has had the seeded one."""
        for value in list(vars(module).values()):
            own = getattr(value, "__dict__", {}) if type(value).__module__ in self._sources.modules else {}
            for candidate in [value, *(vars(value) if isinstance(value, type) else own).values()]:
                if _generators.is_generator(candidate):
                    _generators.reseed(candidate, os.urandom(32))
        source = self._sources.modules[module.__name__][2]
        if b"seed(" in source and _seeds_at_import(source):
            _generators.reseed_globals()

    def _enter(self, name: bytes) -> None:
        version, path, argv, sources, cells, files, changes = pickle.loads(self._blobs.read(name))
        if version != sys.version_info[:2]:
            raise RuntimeError(f"this call is for Python {version[0]}.{version[1]}: run the script again")
        sys.path[:] = [*path, *(folder for folder in self._own_path if folder not in path)]
        for module in sources.keys() - self._sources.modules.keys():
            sys.modules.pop(module, None)  # It was imported from a file that may have changed since.
        self._sources.modules.update(sources)
        linecache.cache.update({file: (0, None, lines, file) for file, lines in cells.items()})  # For a notebook's tracebacks.
        importlib.invalidate_caches()
        self._context, sys.argv[:] = b"", argv
        self._undo_assignments()
        if changes:
            self._assign(*changes)
        self._context, self._context_files, self._context_modules = name, files, sources.keys()

    def _assign(self, modules: list[str], pickled: bytes) -> None:
        """Repeats the script's assignments. Its modules are imported first, so that none keeps a value for later calls."""
        for module in modules:
            importlib.import_module(module)
        self._forget_classes([])
        assignments, generators = pickle.loads(pickled)
        for (owner, name), value in assignments:
            self._replaced.append((owner, name, [vars(owner)[name]] if name in vars(owner) else []))
            setattr(owner, name, value)
        for generator in generators:
            _generators.reseed(generator, os.urandom(32))

    def _undo_assignments(self) -> None:
        while self._replaced:
            owner, name, found = self._replaced.pop()
            if found:
                setattr(owner, name, found[0])
            else:
                delattr(owner, name)

    def _forget_classes(self, needed: list[tuple[bytes, ...]]) -> None:
        """To load a class overwrites any earlier version of it, which the pieces that are kept may rely on."""
        self._kept = {blobs: kept for blobs, kept in self._kept.items() if kept.life != KEEP_CLASSES or blobs in needed}

    def fetch(self, task: int, is_command: bool) -> object:
        if task in self._results:
            return self._results[task]
        if self._fetcher is None or self._fetcher.poll() is not None:
            command = [find_program(), "calls", PROTOCOL, "--fetch", "--job-dir", self._directory]
            self._fetcher = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._fetcher.stdin is not None and self._fetcher.stdout is not None
        os.write(self._fetcher.stdin.fileno(), struct.pack("<Q", task))
        outcome = _results.read_outcome(cast(BinaryIO, self._fetcher.stdout))
        if outcome is None:
            self._fetcher.wait()
            raise OSError(f"the result of task {task} cannot be read")
        self._results[task] = outcome.row() if is_command else _results.decode(outcome.stdout, _results.by_name(self._classes))
        return self._results[task]

    def _load(self, spec: Spec, blobs: tuple[bytes, ...], current: list[tuple[bytes, ...]]) -> object:
        _, inline, _, _, uses, life = spec
        loaded = self._kept.get(blobs) if life in (KEEP, KEEP_CLASSES) else None
        if loaded is not None and 0 in uses:  # It must have its generator as it came.
            loaded = None
        if loaded is None:
            if life in (ONCE_CLASSES, KEEP_CLASSES):
                self._forget_classes(current)
            parts = [self._blobs.read(name) for name in blobs]
            value, generators, classes = pickle.loads(parts.pop(0) if inline is None else inline, buffers=parts)
            loaded = _Loaded(value, generators, classes, [_generators.state(generator) for generator in generators], life)
            if life in (KEEP, KEEP_CLASSES):
                if len(self._kept) >= _MAX_KEPT:
                    del self._kept[next(iter(self._kept))]
                self._kept[blobs] = loaded
        for generator, state, count in zip(loaded.generators, loaded.states, uses):
            if count > 0:
                _generators.reseed(generator, b"%d %b" % (count, state))
        current.append(blobs)
        self._classes += loaded.classes
        return loaded.value

    def _unpack(self, word: bytes, blob_list: bytes, parent_list: bytes) -> tuple[Callable[[], object], Sequence[str]]:
        blobs = blob_list.split(b",")[:-1]
        if blobs[0] != self._context:
            self._enter(blobs[0])
        (given, kwargs), specs, files, commands = pickle.loads(self._blobs.read(blobs.pop()) if word == b"-" else base64.b64decode(word))
        parents = [(int(task), at in commands) for at, task in enumerate(parent_list.split(b",")[:-1])]
        function: object = None
        args, blob_at, parent_at = list(given), 1, 0
        current: list[tuple[bytes, ...]] = []
        try:
            for spec in specs:
                target, _, blob_count, parent_count, _, _ = spec
                self.parents = parents[parent_at : parent_at + parent_count]
                value = self._load(spec, tuple(blobs[blob_at : blob_at + blob_count]), current)
                blob_at, parent_at = blob_at + blob_count, parent_at + parent_count
                if target is FUNCTION:
                    function = value
                elif target == WHOLE:
                    function, args, kwargs = cast("tuple[object, list[object], object]", value)
                elif isinstance(target, bytes):
                    self.shared[target] = value
                elif isinstance(target, int):
                    args[target] = value
                else:
                    kwargs[target] = value
        finally:
            self.shared, self._classes, self._results = {}, [], {}
        return functools.partial(cast("Callable[..., object]", function), *args, **kwargs), files + self._context_files

    def run(self, word: bytes, blobs: bytes, parents: bytes) -> tuple[int, bytes, bytes]:
        """Returns the task's exit code, the line on its inputs, and its stdout."""
        function = tuple(blobs.split(b",", 2)[:2])  # Those are its context and, as a rule, its function.
        try:
            call, files = self._unpack(word, blobs, parents)
            self._inputs.begin(files)
            _generators.reseed_globals()
            result = _results.encode(call())
            return 0, self._inputs.end(function, self._context_modules), result
        except BaseException as error:
            self._inputs.end(function, self._context_modules)
            traceback.print_exception(type(error), error, error.__traceback__ and error.__traceback__.tb_next)
            try:
                return 1, b"", _results.encode(error)
            except Exception:  # The script will have the traceback alone.
                return 1, b"", b""


def _seeds_at_import(source: bytes) -> bool:
    """Keeps the import of any other module from undoing a seed that the call has set."""
    return "seed" in compile(source, "", "exec", dont_inherit=True).co_names


_interpreter: _Interpreter


def parent_result(place: int) -> object:
    """A future is pickled as a call of this."""
    return _interpreter.fetch(*_interpreter.parents[place])


def shared_class(digest: bytes) -> object:
    """The class of an argument is pickled as a call of this."""
    return _interpreter.shared[digest]


def main() -> None:
    global _interpreter
    _interpreter = _Interpreter(os.environ["SALVO_JOB_DIR"])
    # A call that reads stdin, or starts a process, must not get at the protocol.
    with open(os.dup(0), "rb") as tasks, open(os.dup(3), "wb") as replies, open(os.devnull, "r+b") as nothing:
        notes = open(os.dup(2), "wb")  # noqa: SIM115
        os.dup2(nothing.fileno(), 0)
        os.dup2(nothing.fileno(), 3, inheritable=False)
        folder, stdout, stderr, me = os.getcwd(), sys.stdout, sys.stderr, os.getpid()
        replies.write(b"ready\n")
        replies.flush()
        for line in tasks:
            tag, _, word, blobs, parents = line.split()
            os.chdir(folder)
            code, inputs, result = _interpreter.run(word, blobs, parents)
            if os.getpid() != me:  # The call has forked, and this child has returned from it.
                os._exit(code)
            sys.stdout, sys.stderr = stdout, stderr
            stdout.flush()
            stderr.flush()
            if inputs:
                notes.write(inputs)
                notes.flush()
            replies.write(b"%b %d %d\n" % (tag, code, len(result)))
            replies.write(result)
            replies.flush()
            del result
