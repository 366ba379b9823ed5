"""What a call's modules stand on: the sources of the user's own, and the versions of all that is installed.

The sources travel with the call. So an interpreter runs just the text that is in the call's key,
whenever the files are edited. A script goes on with the text of a module that it has loaded, as its own
code does, while a notebook follows the file.
"""

from __future__ import annotations

import ast
import functools
import hashlib
import importlib.machinery
import importlib.util
import marshal
import os
import sys
import time
import warnings
from collections.abc import Iterable
from importlib.machinery import ModuleSpec
from typing import NamedTuple, Optional

from . import _script

# These run code whose name is known only then.
LOADERS = frozenset({"import_module", "__import__", "run_path", "run_module", "spec_from_file_location", "SourceFileLoader", "exec"})

_STANDARD = os.path.dirname(os.__file__) + os.sep
_SITES = f"{os.sep}site-packages{os.sep}", f"{os.sep}dist-packages{os.sep}"
# A file's times move in steps, so one that is younger than this may change again and keep them.
_SETTLED_NS = 20_000_000

_Stamp = Optional[tuple[int, int, int]]
# The text of each module that the script has loaded. A reload gives a module another spec.
_loaded: dict[str, tuple[ModuleSpec, bytes]] = {}


def _loaded_spec(name: str) -> object:
    return getattr(sys.modules.get(name), "__spec__", None)


def _stamp(path: str) -> _Stamp:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ctime_ns, status.st_size, status.st_ino


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def _list(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []


class _Parsed(NamedTuple):
    imports: frozenset[str]
    names: frozenset[str]
    strings: frozenset[str]


@functools.lru_cache(4096)
def _parse(source: bytes, package: str) -> _Parsed:
    imports: set[str] = set()
    names: set[str] = set()
    strings: set[str] = set()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):  # A call that imports it will say so.
        nodes = []
    for node in nodes:
        if isinstance(node, ast.Import):
            imports.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = package.rsplit(".", node.level - 1)[0] if node.level else ""
            module = f"{start}.{node.module or ''}".strip(".")
            imports.update([module, *(f"{module}.{alias.name}" for alias in node.names)])
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.Name):
            names.add(node.id)
        elif isinstance(node, ast.Attribute) and node.attr != "exec":
            names.add(node.attr)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            strings.add(node.value)
    return _Parsed(frozenset(imports), frozenset(names), frozenset(strings))


def _find(name: str) -> ModuleSpec | None:
    """Finds a module as an import would, but runs no code of it or of its packages."""
    if spec := _loaded_spec(name):
        return spec if isinstance(spec, ModuleSpec) else None
    package = name.rpartition(".")[0]
    try:
        if not package:
            return importlib.util.find_spec(name)
        above = _find(package)
        folders = above and above.submodule_search_locations
        return importlib.machinery.PathFinder.find_spec(name, list(folders)) if folders else None
    except (ImportError, ValueError):
        return None
    except KeyError:  # The spec of a namespace package needs the package above it to be imported.
        spec = ModuleSpec(name, None, is_package=True)
        spec.submodule_search_locations = [os.path.join(folder, name.rpartition(".")[2]) for folder in folders or ()]
        return spec


class Closure:
    """All that some modules import, directly or not."""

    def __init__(self, roots: Iterable[str], path: tuple[str, ...]) -> None:
        self.sources: dict[str, tuple[str, bool, bytes]] = {}  # A module's file, whether it is a package, and its text.
        self.versions: dict[str, bytes] = {}  # Of the user's modules, and under "" of what is installed.
        self.names: set[str] = set()
        self.strings: set[str] = set()
        self.doubt = ""
        self.missing = False

        self._path = path
        self._began = time.time_ns()
        self._stamps: dict[str, _Stamp] = {}
        self._specs: dict[str, ModuleSpec] = {}
        self._sites = [folder for folder in path if any(name.endswith(".dist-info") for name in _list(folder)) or _is_site(folder)]
        importlib.invalidate_caches()
        seen, left = {"", "__main__", "salvo"}, list(roots)
        while left:
            name = left.pop()
            if name not in seen and name.partition(".")[0] != "salvo":
                seen.add(name)
                left += [name.rpartition(".")[0], *self._visit(name)]
        self.digest = hashlib.sha256(marshal.dumps((sys.version_info[:], sorted(self.versions.items())), 2)).digest()

    def is_current(self) -> bool:
        same_files = all(_stamp(path) == stamp for path, stamp in self._stamps.items())
        return same_files and all(_loaded_spec(name) is spec for name, spec in self._specs.items())

    def _watch(self, path: str) -> None:
        stamp = _stamp(path)
        self._stamps[path] = (0, 0, 0) if stamp and abs(self._began - stamp[0]) < _SETTLED_NS else stamp

    def _visit(self, name: str) -> Iterable[str]:
        """Returns what a module of the user's imports."""
        spec = _find(name)
        if spec is None:
            if "." not in name:
                self.missing = True
                for folder in self._path:
                    self._watch(folder)
            return ()
        folders = list(spec.submodule_search_locations or ())
        file = spec.origin if spec.has_location and spec.origin else ""
        place = os.path.abspath(file or folders[0]) if file or folders else _STANDARD
        if _is_site(place) or self._is_installed(name, place):
            self._add_installed()
        elif place.startswith(_STANDARD):
            pass
        elif file:
            return self._add_own(name, place, spec)
        elif name.rpartition(".")[0] == "":
            self.versions[name] = b""
        return ()

    def _is_installed(self, name: str, place: str) -> bool:
        """Covers folders such as those of pip install --target."""
        top = name.partition(".")[0]
        return any(
            place.startswith(os.path.join(site, top)) and any(_lists(site, entry, top) for entry in _list(site)) for site in self._sites
        )

    def _text(self, name: str, file: str, spec: ModuleSpec) -> bytes:
        if _loaded_spec(name) is not spec or _script.is_interactive() or not file.endswith(".py"):
            self._watch(file)
            return _read(file)
        if name not in _loaded or _loaded[name][0] is not spec:
            _loaded[name] = spec, _read(file)
        self._specs[name] = spec
        return _loaded[name][1]

    def _add_own(self, name: str, file: str, spec: ModuleSpec) -> Iterable[str]:
        try:
            source = self._text(name, file, spec)
        except OSError:
            self.doubt = f"{file} cannot be read"
            return ()
        self.versions[name] = hashlib.sha256(source).digest()
        if not file.endswith(".py"):
            return ()
        is_package = spec.submodule_search_locations is not None
        self.sources[name] = file, is_package, source
        parsed = _parse(source, name if is_package else name.rpartition(".")[0])
        self.names |= parsed.names
        self.strings |= parsed.strings
        if loaders := LOADERS & parsed.names:
            self.doubt = f"{file} uses {min(loaders)}"
        # A star imports the submodules that __all__ names.
        starred = [f"{name}.{s}" for s in parsed.strings if s.isidentifier()] if is_package and "__all__" in parsed.names else []
        return [*parsed.imports, *starred]

    def _add_installed(self) -> None:
        """Takes in all packages, since any may import another without declaring it."""
        if "" in self.versions:
            return
        listing = hashlib.sha256()
        for site in self._sites:
            self._watch(site)
            for entry in _list(site):
                if entry.endswith((".dist-info", ".egg-info", ".egg")):
                    listing.update(os.fsencode(entry))
                    # A package from a folder or a repository changes under one version.
                    if os.path.exists(os.path.join(site, entry, "direct_url.json")):
                        listing.update(_hashes_of_modules(os.path.join(site, entry, "RECORD")))
        self.versions[""] = listing.digest()


def _is_site(path: str) -> bool:
    return any(site in path + os.sep for site in _SITES)


def _record(path: str) -> list[bytes]:
    try:
        return _read(path).splitlines()
    except OSError:
        return []


def _lists(site: str, entry: str, top: str) -> bool:
    if not entry.endswith(".dist-info"):
        return False
    starts = os.fsencode(top + "/"), os.fsencode(top + ".")
    return any(line.startswith(starts) for line in _record(os.path.join(site, entry, "RECORD")))


def _hashes_of_modules(record: str) -> bytes:
    """Leaves out scripts and notes of the installer, which hold the path of the environment."""
    return b"".join(sorted(line for line in _record(record) if not line.startswith(b"..") and b".dist-info/" not in line))
