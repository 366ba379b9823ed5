"""What the calls of a job have around them: options, folder, variables and the user's modules."""

from __future__ import annotations

import binascii
import functools
import linecache
import os
import pickle
import shlex
import sys
import warnings
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import NamedTuple

import cloudpickle

from . import _commands, _script, _titles
from ._identity import Walk, canonical, digest_of
from ._link import Link
from ._modules import Closure
from ._pieces import Pickles, Piece, remember

# Each file that a call names is looked at before and after it.
MAX_FILES = 64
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


def file_names(values: Iterable[object]) -> tuple[str, ...]:
    """Returns the strings that look like paths."""
    found: list[str] = []
    for value in values:
        if type(value) is tuple:
            found += file_names(value)
        elif type(value) is str and ("." in value or "/" in value) and value.isprintable():
            found.append(value)
    return tuple(found[:MAX_FILES])


@functools.lru_cache(16)
def _absolute(path: tuple[str, ...], folder: str) -> tuple[str, ...]:
    return tuple(os.path.normpath(os.path.join(folder, entry)) for entry in path)


def key_of(facts: bytes | None) -> str:
    return binascii.b2a_base64(os.urandom(16) if facts is None else digest_of(facts))[:22].decode().replace("+", "-").replace("/", "_")


class Context(NamedTuple):
    """What calls with the same function and modules have in common."""

    facts: bytes | None  # None if such calls are not to be resumed.
    options: str
    blob: str


class Packer:
    """Packs the calls of one job. One thread at a time may use it."""

    def __init__(self, link: Link) -> None:
        self.link = link
        self.pickles = Pickles(link)
        self._environment = dict(os.environ)
        self._folder = os.getcwd()
        self._closures: dict[object, Closure] = {}
        self._contexts: dict[object, Context] = {}
        self._options: dict[object, str] = {}
        self._versions: dict[str, bytes] = {}
        self._generation = 0
        self._warnings: set[str] = set()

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
        fields = key_of(canonical(facts) if options.resume else None), stage, self.options_text(listed), command, "", "", ""
        return Packed(stage, os.fsencode("\0".join(fields)), (), {})

    def _closure(self, modules: frozenset[str], path: tuple[str, ...]) -> Closure:
        closure = self._closures.get((modules, path))
        if closure is None or not closure.is_current():
            closure = Closure(modules, path)
            remember(self._closures, (modules, path), closure)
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

    def _assigned(self, closure: Closure) -> Piece | None:
        """Returns what the script may have changed in the user's modules, if anything."""
        found = _script.assigned(closure.sources)
        piece = Piece(found) if found else None
        if piece and not piece.walk.complete:
            for (owner, name), value in list(found):
                if not Walk(value).complete:
                    self._warn(f"{owner.__name__}.{name} cannot be pickled, so calls have it as the import leaves it")
                    found = [entry for entry in found if entry[0] != (owner, name)]
            piece = Piece(found)
        return piece

    def context(self, walks: Sequence[Walk], stage: str, options: Options) -> Context:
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
        files = file_names([*walks[0].strings, *sorted(closure.strings)])
        cells = {file: linecache.getlines(file) for file in walks[0].files if not os.path.exists(file)}
        loaded = [name for name in closure.sources if name in sys.modules]
        changes = assigned and (loaded, cloudpickle.dumps((assigned.value, assigned.walk.generators)))
        context = Context(
            digest_of(canonical(facts)) if resumable else None,
            self.options_text((*listed, ("resident-program", program))),
            self.pickles.blob(pickle.dumps((sys.version_info[:2], path, sys.argv, closure.sources, cells, files, changes), 4)),
        )
        remember(self._contexts, known, context)
        return context


def _own_modules(path: tuple[str, ...]) -> frozenset[str]:
    """Returns the loaded modules that are not installed ones."""
    own = tuple(folder + os.sep for folder in path if not folder.startswith((sys.prefix, sys.base_prefix)) and "-packages" not in folder)
    return frozenset(
        name for name, module in sys.modules.copy().items() if str(getattr(module, "__dict__", {}).get("__file__")).startswith(own)
    )
