"""How a call is shown to people: the stage in its task's name, the call as they would write it, and its result."""

from __future__ import annotations

import dataclasses
import enum
import functools
import os
import re
from collections.abc import Iterable, Mapping
from concurrent.futures import Future
from itertools import islice
from pathlib import PurePath
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

_MAX_LENGTH = 100
_MAX_ITEMS = 12
_MAX_OUTLINED = 64


@functools.lru_cache(1024)
def stage(name: str) -> str:
    return re.sub(r"[^\w-]", "", name)[:64] or "call"


def name_of(function: object) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    return _plain(str(getattr(function, "__name__", type(function).__name__)))


@functools.lru_cache(1024)
def _plain(name: str) -> str:
    return re.sub(r"[^\w<>]", "", name)[:64]


def _brief(value: object, depth: int = 2) -> str:
    """Calls no __repr__ of the user's, since that may be slow, or fail."""
    kind = type(value)
    if type(value) is int:
        return repr(value) if value.bit_length() < 256 else "..."
    if value is None or kind in (float, bool, complex, range):
        return repr(value)
    if type(value) is str or type(value) is bytes:
        return repr(value[:_MAX_LENGTH])
    if isinstance(value, Future):
        return "<future>"
    if isinstance(value, os.PathLike):
        return _brief(os.fspath(value))
    if isinstance(value, enum.Enum):
        return _plain(str(value.name))
    if kind.__module__ == "numpy" and getattr(value, "ndim", None) == 0 and depth > 0:
        return _brief(value.item(), 0)  # type: ignore[attr-defined]
    return (_container(value, depth - 1) if depth > 0 else "") or f"<{_plain(kind.__name__)}>"


def _container(value: object, depth: int) -> str:
    if isinstance(value, (list, tuple)) and len(value) <= _MAX_ITEMS:
        return ("[{}]" if isinstance(value, list) else "({})").format(_arguments(value, {}, depth))
    if isinstance(value, dict) and len(value) <= _MAX_ITEMS:
        return "{" + ", ".join(f"{_brief(key, 0)}: {_brief(item, depth)}" for key, item in value.items()) + "}"
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return f"{_plain(type(value).__name__)}({_arguments((), _fields(value), depth)})"
    return ""


def _fields(value: DataclassInstance) -> dict[str, object]:
    return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}


def _arguments(args: Iterable[object], kwargs: Mapping[str, object], depth: int) -> str:
    words = [_brief(value, depth) for value in islice(args, _MAX_LENGTH // 3 + 1)]
    if kwargs:
        words += [f"{_plain(name)}={_brief(value, depth)}" for name, value in islice(kwargs.items(), _MAX_LENGTH // 3)]
    return ", ".join(words)


def title(name: str, args: Iterable[object], kwargs: Mapping[str, object]) -> str:
    text = _arguments(args, kwargs, 2)
    return f"{name}({text if len(text) <= _MAX_LENGTH else text[: _MAX_LENGTH - 3] + '...'})"


def outline(value: object, depth: int = 2) -> object:
    """Returns as much of a result as is small and fits into JSON. The name of its type stands for each other part."""
    kind = type(value)
    if kind.__module__ == "numpy" and getattr(value, "ndim", 2) < 2 and getattr(value, "size", 0) <= _MAX_OUTLINED:
        value = value.tolist()  # type: ignore[attr-defined]
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = _fields(value)
    elif isinstance(value, tuple) and hasattr(kind, "_fields"):
        value = dict(zip(kind._fields, value))
    elif isinstance(value, enum.Enum):
        value = value.name
    elif isinstance(value, PurePath):
        value = str(value)
    if value is None or type(value) in (float, bool) or (type(value) is int and value.bit_length() < 256):
        return value
    if type(value) is str and len(value) <= 4096:
        return value
    if isinstance(value, (list, tuple, dict)) and depth > 0 and len(value) <= _MAX_OUTLINED:
        if isinstance(value, dict):
            return {key if type(key) is str else _brief(key, 1): outline(item, depth - 1) for key, item in value.items()}
        return [outline(item, depth - 1) for item in value]
    return f"<{_plain(kind.__name__)}>"
