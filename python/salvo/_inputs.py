"""Finds the files that a call reads, so that its result is not reused once one of them has changed.

internal/calls/inputs.go reads the line that names them.
"""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import stat
import sys
import urllib.parse
import zlib
from collections.abc import Collection, Hashable, Iterable
from typing import cast

from . import _foreign
from ._link import importing
from ._modules import Closure
from ._results import INPUTS

# By absolute path, the size and the time of each file; for a folder, -1 and a checksum of the names in it.
_Stamps = dict[str, tuple[int, int]]

_SYSTEM = "/proc/", "/sys/", "/dev/", "/etc/", "/usr/", os.path.dirname(os.__file__) + os.sep
_EVENTS = frozenset({"open", "os.listdir", "os.scandir", "pickle.find_class", *_foreign.EVENTS})
# These list folders for ends that are not the call's.
_OWN_LISTERS = frozenset(
    {__name__, Closure.__module__, "importlib._bootstrap_external", "_frozen_importlib_external", "importlib.metadata"}
)
# Of the files that a call may have had from a cache, and of the functions for which those are remembered.
_MAX_CACHED = 64
_MAX_HANDED = 64  # Of the files in one command, since each is looked at before and after.


def _is_users(path: str) -> bool:
    return not (path + "/").startswith(_SYSTEM) and "-packages/" not in path + "/"


def _look_at(paths: Iterable[str]) -> _Stamps:
    found = {}
    for path in paths:
        try:
            status = os.stat(path)
        except (OSError, ValueError):
            continue
        if stat.S_ISREG(status.st_mode) and status.st_size > 0:
            found[os.path.abspath(path)] = status.st_size, status.st_mtime_ns
    return found


def _list(folder: str) -> _Stamps:
    try:
        return {folder: (-1, zlib.crc32(b"/".join(sorted(os.listdir(os.fsencode(folder))))))}
    except (OSError, ValueError):
        return {}


def _file_of(module: str) -> str:
    return str(getattr(sys.modules.get(module), "__file__", None) or "")


class _Unforeseen:
    """The user's modules that a call uses although its code does not name them, as through a pickle file or a library."""

    def __init__(self) -> None:
        self.imported: set[str] = set()  # By this call, and from a file.
        self.unpickled: set[str] = set()
        self._loaded: set[str] = set()  # Any later call may use these, unseen.
        self._stamps: dict[frozenset[str], _Stamps] = {}

    @staticmethod
    def _may_be_own(module: str) -> bool:
        file = _file_of(module)
        return bool(file) and _is_users(file)

    def end(self, foreseen: Collection[str]) -> _Stamps:
        if not (self.imported or self.unpickled or self._loaded):
            return {}
        imported, unpickled = self.imported, self.unpickled
        self.imported, self.unpickled = set(), set()
        self._loaded.update(filter(self._may_be_own, imported))
        names = frozenset(self._loaded.union(filter(self._may_be_own, unpickled)).difference(foreseen))
        if names and names not in self._stamps:
            closure = Closure(names, tuple(sys.path))
            self._stamps[names] = _look_at([*map(_file_of, closure.versions), *(file for file, _, _ in closure.sources.values())])
        return self._stamps.get(names, {})


class Inputs:
    """Hears of each folder that Python lists, and each file that it opens. Those that a library or a program
    opens are known only if the call names them, or hands them over.
    """

    def __init__(self, job: str) -> None:
        self._job = os.path.join(job, "")
        self._named: _Stamps = {}
        self._read: _Stamps = {}
        self._written: set[str] = set()
        self._handed: set[str] = set()  # To code outside Python, which may have written them.
        self._by_module: dict[str, _Stamps] = {}  # What the import of each has read.
        self._earlier: dict[Hashable, dict[int, _Stamps]] = {}  # For a function, by how many files a call has read.
        self.unforeseen = _Unforeseen()
        sys.addaudithook(self._hear)

    def _hear(self, event: str, args: tuple[object, ...]) -> None:
        if event not in _EVENTS or not isinstance(name := args[0] or ".", (str, bytes, os.PathLike)):
            return
        with contextlib.suppress(Exception):  # The current folder may be gone, or the arguments wrong. That is for Python to say.
            if event == "pickle.find_class":
                self.unforeseen.unpickled.add(str(name))
            elif event in _foreign.EVENTS:
                for path in map(os.path.abspath, _foreign.EVENTS[event](*args)[:_MAX_HANDED]):
                    self._handed.add(path)
                    self._note(path)
            elif (path := os.path.abspath(os.fsdecode(name))).endswith((".py", ".pyc")):
                pass
            elif event == "open" and cast(int, args[2]) & os.O_ACCMODE != os.O_RDONLY:
                self._written.add(path)
            elif event == "open":
                self._note(path)
            elif sys._getframe(1).f_globals.get("__name__") not in _OWN_LISTERS:
                self._note(path, listed=True)

    def _note(self, path: str, *, listed: bool = False) -> None:
        if _is_users(path) and not (path + "/").startswith(self._job):
            found = self._by_module.setdefault(importing[-1], {}) if importing else self._read
            if path not in found:
                found.update(_list(path) if listed else _look_at([path]))

    def begin(self, named: Iterable[str]) -> None:
        self._named = _look_at(named)

    def end(self, function: Hashable, modules: Collection[str]) -> bytes:
        """Returns the line for a call that has ended, or nothing if it has no inputs. The modules came with it."""
        code = self.unforeseen.end(modules)
        named, read, written, handed = self._named, self._read, self._written, self._handed
        self._named, self._read, self._written, self._handed = {}, {}, set(), set()
        if not (code or named or read or self._by_module or self._earlier):
            return b""
        written.update(path for path, stamp in _look_at(handed.intersection(read)).items() if stamp != read[path])
        read = {path: stamp for path, stamp in read.copy().items() if path not in written}
        found = {path: stamp for path, stamp in _look_at(named).items() if stamp == named[path]}  # It has not changed these.
        found |= self._cached(function, {path: stamp for path, stamp in read.items() if path not in named}) | read | code
        for module in modules:
            found |= self._by_module.get(module, {})
        escaped = {urllib.parse.quote(os.fsencode(path)): stamp for path, stamp in found.items()}
        return INPUTS + json.dumps(escaped, separators=(",", ":")).encode() + b"\n" if found else b""

    def _cached(self, function: Hashable, read: _Stamps) -> _Stamps:
        """A call that reads fewer files than an earlier one of its function may have had those from a cache."""
        if read and function not in self._earlier and len(self._earlier) >= _MAX_CACHED:
            del self._earlier[next(iter(self._earlier))]
        if read:
            alike = self._earlier.setdefault(function, {}).setdefault(len(read), {})
            alike.update(itertools.islice(read.items(), _MAX_CACHED - len(alike)))
        more = (stamps.items() for count, stamps in self._earlier.get(function, {}).items() if count > len(read))
        return dict(itertools.islice(itertools.chain.from_iterable(more), _MAX_CACHED))
