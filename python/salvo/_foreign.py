"""The files that a call hands to code outside Python, as its audit events tell: programs with their arguments, libraries and databases."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Iterable, Mapping
from typing import Union

from . import _commands
from ._link import PROTOCOL

_Path = Union[str, bytes, "os.PathLike[str]"]


def _program(program: _Path, args: Iterable[_Path], cwd: _Path | None, env: Mapping[str, str] | None) -> list[str]:
    name, words, folder, environment = os.fsdecode(program), list(map(os.fsdecode, args)), os.fsdecode(cwd or "."), env or os.environ
    if words[1:3] == ["calls", PROTOCOL]:  # The interpreter fetches a parent's result.
        return []
    if name.endswith("sh") and words[1:2] == ["-c"]:
        return _commands.paths(words[2], folder, environment)
    on_path = "/" not in name and shutil.which(name, path=environment.get("PATH"))
    values = [word.partition("=")[2] for word in words if "=" in word]
    return [os.path.join(folder, word) for word in (on_path or name, *words[1:], *values)]


def _library(library: _Path | None) -> list[str]:
    name = os.fsdecode(library or "")
    return [name] if "/" in name else [os.path.join(folder, name) for folder in os.getenv("LD_LIBRARY_PATH", "").split(":")]


# For each event, what makes paths of its arguments. They need not exist.
EVENTS: dict[str, Callable[..., list[str]]] = {
    "subprocess.Popen": _program,
    "os.system": lambda line: _commands.paths(os.fsdecode(line), ".", os.environ),
    "ctypes.dlopen": _library,
    "sqlite3.connect": lambda database: [os.fsdecode(database)],
}
