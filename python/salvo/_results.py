"""How a value or an exception travels from an interpreter, as its task's stdout.

That is JSON if it gives back just the same value. Otherwise it is a pickle, and then a line of JSON for salvo output to show.
"""

from __future__ import annotations

import contextlib
import contextvars
import io
import json
import math
import pickle
import struct
import types
import weakref
from collections.abc import Mapping
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple, cast

import cloudpickle

from . import _titles

# This starts the line of a call's stderr that names the files which it has read.
INPUTS = b"#salvo inputs "
_HEAD = struct.Struct("<6Q?")

# Classes that are pickled by value, by class_name.
Classes = Mapping[str, type]
NO_CLASSES: Classes = {}


@dataclass(frozen=True)
class Row:
    """How a task ended."""

    id: int
    status: str
    exit: int | None
    signal: str
    host: str
    reason: str
    elapsed: float
    stdout: str
    stderr: str


class TaskError(Exception):
    """A task did not succeed, and has no exception of its own to show for it."""

    def __init__(self, row: Row) -> None:
        super().__init__(row)
        self.row = row

    def __str__(self) -> str:
        row = self.row
        facts = [row.signal, f"exit code {row.exit}" if row.exit else "", row.reason]
        text = ", ".join([f"task {row.id} ended with the status {row.status}", *filter(None, facts)])
        return f"{text}\n{row.stderr[-4000:]}".rstrip()


class RemoteTraceback(Exception):
    """The cause of an exception from a call: what its interpreter printed."""


class Outcome(NamedTuple):
    """A result as salvo sends it."""

    number: int
    id: int
    nanoseconds: int
    earlier: bool
    words: bytes
    stdout: bytes
    stderr: bytes

    @property
    def succeeded(self) -> bool:
        return self.words.startswith(b"success\0")

    @property
    def cancelled(self) -> bool:
        return self.words.startswith(b"cancelled\0")

    @property
    def printed(self) -> str:
        """What a call has printed."""
        before, mark, rest = self.stderr.rpartition(INPUTS)
        return text(before + rest.partition(b"\n")[2] if mark else rest)

    def row(self, *, with_stdout: bool = True) -> Row:
        status, code, signal, host, reason = text(self.words).split("\0", 4)
        stdout, exit_code = text(self.stdout) if with_stdout else "", None if code == "-1" else int(code)
        return Row(self.id, status, exit_code, signal, host, reason, self.nanoseconds / 1e9, stdout, text(self.stderr))

    def error(self, classes: Classes) -> BaseException:
        """Returns what a call that did not succeed has raised."""
        try:
            error = decode(self.stdout, classes)
        except Exception:  # The interpreter died, or the exception could not be pickled.
            error = None
        if not isinstance(error, BaseException):
            return TaskError(self.row(with_stdout=False))
        error.__cause__ = RemoteTraceback(f'task {self.id}\n"""\n{text(self.stderr)}"""')
        return error


def text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def read_outcome(pipe: BinaryIO) -> Outcome | None:
    """Returns None if the pipe ends first."""
    head = pipe.read(_HEAD.size)
    if len(head) < _HEAD.size:
        return None
    number, task, nanoseconds, words, stdout, stderr, earlier = _HEAD.unpack(head)
    outcome = Outcome(number, task, nanoseconds, earlier, pipe.read(words), pipe.read(stdout), pipe.read(stderr))
    return outcome if len(outcome.words) + len(outcome.stdout) + len(outcome.stderr) == words + stdout + stderr else None


def class_name(cls: type) -> str:
    return f"{cls.__module__}:{cls.__qualname__}"


def by_name(classes: list[type]) -> dict[str, type]:
    """Leaves out classes that share a name."""
    named = {class_name(cls): cls for cls in classes}
    shared = {class_name(cls) for cls in classes if named[class_name(cls)] is not cls}
    return {name: cls for name, cls in named.items() if name not in shared}


_classes: contextvars.ContextVar[Classes] = contextvars.ContextVar("classes")
_pickled_classes: weakref.WeakKeyDictionary[type, bytes] = weakref.WeakKeyDictionary()


def _known_class(name: str, pickled: bytes) -> object:
    return _classes.get({}).get(name) or pickle.loads(pickled)


def _exception(cls: type[BaseException], args: tuple[object, ...]) -> BaseException:
    """Pickle would give __init__ the args, which often are the message that it has made of its own arguments."""
    with contextlib.suppress(Exception):
        if (error := cls(*args)).args == args:
            return error
    base = next(base for base in cls.__mro__ if base.__module__ == "builtins" and issubclass(base, BaseException))
    error = base.__new__(cls, *args)
    base.__init__(error, *args)
    return error


def _has_own(value: object, *methods: str) -> bool:
    return any(isinstance(getattr(type(value), method), types.FunctionType) for method in methods)


class _Pickler(cloudpickle.CloudPickler):  # type: ignore[misc]
    """Names a class of the script, where cloudpickle would overwrite it, or in a later run make a second one."""

    def reducer_override(self, value: object) -> object:
        if isinstance(value, type) and value in _pickled_classes:
            return _known_class, (class_name(value), _pickled_classes[value])
        if (
            isinstance(value, BaseException)
            and _has_own(value, "__init__", "__new__")
            and not _has_own(value, "__reduce__", "__reduce_ex__")
        ):
            cls, args, *state = cast("tuple[object, ...]", value.__reduce__())
            return _exception, (cls, args), *state
        reduced: object = super().reducer_override(value)
        if reduced is NotImplemented or not isinstance(value, type) or value.__module__ == "builtins":
            return reduced
        _pickled_classes[value] = cloudpickle.dumps(value)
        return self.reducer_override(value)


def _is_json(value: object, depth: int) -> bool:
    if type(value) is int:
        return -(2**63) <= value < 2**63
    if type(value) is float:
        return math.isfinite(value)
    if type(value) is str:
        return len(value) <= 4096 and value.isprintable()
    if type(value) is list:
        return depth > 0 and len(value) <= 64 and all(_is_json(item, 0) for item in value)
    if type(value) is dict:
        pairs = value.items()
        return depth > 0 and len(value) <= 64 and all(type(k) is str and _is_json(k, 0) and _is_json(v, 0) for k, v in pairs)
    return value is None or type(value) is bool


def encode(value: object) -> bytes:
    if _is_json(value, 1):
        return (repr(value) if type(value) in (int, float) else json.dumps(value)).encode() + b"\n"
    file = io.BytesIO()
    _Pickler(file, protocol=5).dump(value)
    with contextlib.suppress(Exception):  # An object that resists a look is still a good result.
        file.write(b"\n%b\n" % json.dumps(_titles.outline(value)).encode())
    return file.getvalue()


def decode(data: bytes, classes: Classes) -> object:
    """Gives objects the classes of the same name that the call was made with."""
    if len(data) < 20 and data[:-1].isdigit():
        return int(data)
    if not data.startswith(pickle.PROTO):
        return json.loads(data.decode())
    token = _classes.set(classes)
    try:
        return pickle.loads(data)
    finally:
        _classes.reset(token)
