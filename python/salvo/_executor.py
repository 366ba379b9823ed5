"""The Executor, its futures and its map."""

from __future__ import annotations

import collections
import concurrent.futures
import contextlib
import copy
import dataclasses
import datetime
import itertools
import os
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, Future
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, TypeVar, cast

from ._context import Options, Packed, Packer
from ._link import JobError, Link, Receiver, show
from ._packing import Function
from ._results import NO_CLASSES, Classes, Outcome, Row, TaskError, decode

if TYPE_CHECKING:
    from typing_extensions import ParamSpec, Self

    _P = ParamSpec("_P")

_T = TypeVar("_T")
# A task's line has each parent's name and id, and holds 1 MiB.
_MAX_PARENTS = 10_000


def _settle(outcome: Outcome, classes: Classes) -> tuple[object, BaseException | None]:
    """Returns a call's value, or its exception."""
    if not outcome.succeeded:
        return None, outcome.error(classes)
    try:
        return decode(outcome.stdout, classes), None
    except BaseException as error:
        return None, error


def _pass_on_output(outcome: Outcome) -> None:
    if outcome.stderr and outcome.succeeded and not outcome.earlier:
        show(outcome.printed)


class _Future(Future[_T]):
    """A future that asks the job whether its call has begun. It is a Receiver."""

    def __init__(self, link: Link, *, is_command: bool) -> None:
        super().__init__()
        self.link, self.is_command = link, is_command
        self.number, self.stage = -1, ""  # It has no stage if it was never sent.
        self.classes = NO_CLASSES
        self.parents: Sequence[Future[object]] = ()

    def running(self) -> bool:
        return not self.done() and self.link.has_begun(self)

    def cancel(self) -> bool:
        if not self.done() and self.link.cancel([self]):
            return super().cancel()
        return self.cancelled()

    def deliver(self, outcome: Outcome) -> None:
        parents, self.parents = self.parents, ()
        if outcome.cancelled:
            super().cancel()
        if not self.set_running_or_notify_cancel():
            return
        if self.is_command:
            value, error = (outcome.row(), None) if outcome.succeeded else (None, TaskError(outcome.row()))
            self._end(value, error)
            return
        _pass_on_output(outcome)
        result, raised = _settle(outcome, self.classes)
        if isinstance(raised, TaskError) and raised.row.status == "skipped":
            raised.__cause__ = next(filter(None, map(_failure, parents)), None)
        self._end(result, raised)

    def abandon(self, error: JobError | None) -> None:
        if error is None:
            super().cancel()
        if self.set_running_or_notify_cancel():
            self._end(None, error)

    def _end(self, value: object, error: BaseException | None) -> None:
        try:
            if error is None:
                self.set_result(cast(_T, value))
            else:
                self.set_exception(error)
        except BaseException as exit_of_callback:  # It must not end the thread that all other futures rely on.
            show(f"salvo: a future's callback raised {exit_of_callback!r}\n")


def _failure(future: Future[object]) -> BaseException | None:
    return None if not future.done() else CancelledError() if future.cancelled() else future.exception()


class _Slot:
    """The Receiver for one call of a map, at a tenth of a future's memory."""

    __slots__ = "arrived", "classes", "end", "number"

    def __init__(self, arrived: threading.Event) -> None:
        self.arrived, self.number = arrived, -1
        self.classes = NO_CLASSES
        self.end: Outcome | BaseException | None = None

    def deliver(self, outcome: Outcome) -> None:
        _pass_on_output(outcome)
        self._end(CancelledError() if outcome.cancelled else outcome)

    def abandon(self, error: JobError | None) -> None:
        self._end(error or CancelledError())

    def _end(self, end: Outcome | BaseException) -> None:
        self.end = end
        if not self.arrived.is_set():
            self.arrived.set()

    def result(self, deadline: float | None) -> object:
        while self.end is None:
            self.arrived.clear()
            if self.end is None and not self.arrived.wait(None if deadline is None else deadline - time.monotonic()):
                raise concurrent.futures.TimeoutError
        value, error = _settle(self.end, self.classes) if isinstance(self.end, Outcome) else (None, self.end)
        if error is not None:
            raise error
        return value


def _words(name: str, value: object) -> Iterator[tuple[str, str]]:
    """Yields an argument of Executor.options as options of a task file."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield (f"needs.{key}", str(item)) if name == "needs" else (name, f"{key}={item}")
    elif isinstance(value, datetime.timedelta):
        yield name, str(value.total_seconds())
    elif name.endswith("memory") and isinstance(value, int):
        yield name, f"{value}B"
    elif isinstance(value, (list, tuple)):
        yield from ((name, str(item)) for item in value)
    else:
        yield name, str(value)


class Executor(concurrent.futures.Executor):
    """Runs calls as the tasks of a Salvo job: on this machine or, in a batch job, on all its nodes.

    With a directory, a later run gets the stored results of the calls that had succeeded. Without one, the
    job is temporary. max_workers is the number of slots on each node, and flags are those of salvo run.
    """

    def __init__(
        self, directory: str | os.PathLike[str] | None = None, *, max_workers: int | None = None, flags: Sequence[str] = ()
    ) -> None:
        if isinstance(directory, int):
            raise TypeError(f"the first argument is the job's directory: write max_workers={directory}")
        if isinstance(flags, str):
            raise TypeError("flags is a list of words")
        if max_workers is not None and max_workers <= 0:
            raise ValueError("max_workers must be greater than 0")
        if any(flag.startswith("--job-dir") for flag in flags) or (directory is not None and not os.fspath(directory)):
            raise ValueError("name the job's directory in the first argument")
        slots = [] if max_workers is None else [f"--slots={max_workers}"]
        self._link = Link(None if directory is None else os.path.expanduser(directory), [*flags, *slots])
        self._packer, self._packing = Packer(self._link), threading.RLock()
        self._options = Options()
        # The packer lives as long as this Executor, or any that options() has made of it.
        weakref.finalize(self._packer, self._link.close).atexit = False  # type: ignore[misc, unused-ignore]

    @property
    def directory(self) -> Path:
        """The job's directory, for salvo status and the other commands."""
        return Path(self._link.directory)

    def options(
        self,
        *,
        cores: int | None = None,
        memory: str | int | None = None,
        max_memory: str | int | None = None,
        gpus: int | float | str | None = None,
        needs: Mapping[str, int | str] | None = None,
        maxtime: float | str | datetime.timedelta | None = None,
        retries: int | None = None,
        start_priority: str | None = None,
        mpi_ranks: int | None = None,
        labels: Sequence[str] | None = None,
        env: Mapping[str, str] | None = None,
        dir: str | os.PathLike[str] | None = None,
        name: str | None = None,
        version: str | None = None,
        resume: bool | None = None,
    ) -> Self:
        """Returns an Executor for the same job, whose calls have these options of a task file too.

        name stands for the function's in the names of tasks. version vouches for code that Salvo cannot
        see, and a new one runs the calls again. With resume=False they run again in each run.
        """
        given = {"cores": cores, "memory": memory, "max-memory": max_memory, "gpus": gpus, "needs": needs, "maxtime": maxtime}
        given |= {"retries": retries, "start-priority": start_priority, "mpi-ranks": mpi_ranks, "labels": labels, "env": env}  # type: ignore[dict-item]
        words = [word for key, value in [*given.items(), ("dir", dir)] if value is not None for word in _words(key, value)]
        replaced = {key for key, _ in words} - {"env", "labels"}
        old, view = self._options, copy.copy(self)
        view._options = dataclasses.replace(
            old,
            task=(*(word for word in old.task if word[0] not in replaced), *words),
            name=old.name if name is None else name,
            version=old.version if version is None else str(version),
            resume=old.resume if resume is None else resume,
        )
        with self._packing:
            self._link.check_open()
            self._packer.options_text(view._options.task)
        return view

    def _parents(self, call: Packed) -> list[tuple[str, Receiver]]:
        if len(call.parents) > _MAX_PARENTS:
            raise ValueError(f"a call can depend on at most {_MAX_PARENTS:,} futures")
        parents: list[tuple[str, Receiver]] = []
        for parent in call.parents:
            if not isinstance(parent, _Future) or parent.link is not self._link:
                raise TypeError("a call can depend only on futures of its own Executor: give it the result of any other")
            if not parent.stage:
                raise ValueError("the call depends on one that could not be sent") from parent.exception()
            parents.append((parent.stage, parent))
        return parents

    def _send(self, receiver: _Future[_T] | _Slot, call: Packed) -> None:
        parents, receiver.classes = self._parents(call) if call.parents else (), call.classes
        for _, parent in parents:  # The result may hold objects from theirs.
            if inherited := cast("_Future[object]", parent).classes:
                receiver.classes = {**inherited, **receiver.classes}
        self._link.add((receiver, b"C", call.fields, parents))

    def submit(self, fn: Callable[_P, _T], /, *args: _P.args, **kwargs: _P.kwargs) -> Future[_T]:
        """Schedules fn(*args, **kwargs) as they are now. A future among them is waited for, and replaced by its result."""
        self._link.check_open()
        future: _Future[_T] = _Future(self._link, is_command=False)
        try:
            with self._packing:
                call = Function(self._packer, fn, self._options).pack(args, kwargs)
            future.parents = call.parents
            self._send(future, call)
            future.stage = call.stage
        except JobError:
            raise
        except Exception as error:  # As with a ProcessPoolExecutor, what cannot be pickled fails its future.
            self._link.check_open()
            future.set_exception(error)
        return future

    def shell(self, command: str) -> Future[Row]:
        """Schedules a line of shell. If it does not succeed, the future raises a TaskError."""
        self._link.check_open()
        future: _Future[Row] = _Future(self._link, is_command=True)
        with self._packing:
            call = self._packer.command(command, self._options)
        self._link.add((future, b"S", call.fields, ()))
        future.stage = call.stage
        return future

    def map(
        self,
        fn: Callable[..., _T],
        *iterables: Iterable[object],
        timeout: float | None = None,
        chunksize: int = 1,
        buffersize: int | None = None,
    ) -> Iterator[_T]:
        """Is the built-in map, with a task for each call. chunksize has no effect.

        All of the iterables are read at once, unless buffersize bounds the calls whose results wait to be taken.
        """
        if chunksize < 1 or (buffersize is not None and buffersize < 1):
            raise ValueError("chunksize and buffersize must be at least 1")
        self._link.check_open()
        deadline = None if timeout is None else time.monotonic() + timeout
        steady = [type(column) in (list, tuple, itertools.repeat) for column in iterables]
        with self._packing:
            function = Function(self._packer, fn, self._options, steady)
            with contextlib.suppress(Exception):  # Each call will raise it.
                function.freeze()
        rows, arrived = zip(*iterables), threading.Event()
        slots: collections.deque[_Slot] = collections.deque()

        def send(count: int | None) -> None:
            for args in itertools.islice(rows, count):
                slot = _Slot(arrived)
                try:
                    with self._packing:
                        call = function.pack(args, {})
                    self._send(slot, call)
                except JobError:
                    raise
                except Exception as error:
                    self._link.check_open()
                    slot.end = error
                slots.append(slot)

        def cancel_rest() -> None:
            if left := [slot for slot in slots if slot.end is None]:
                self._link.cancel_later(left)

        def results() -> Iterator[_T]:
            try:
                while slots:
                    value = slots[0].result(deadline)
                    slots.popleft()
                    if buffersize and not self._link.closed:
                        send(1)
                    yield cast(_T, value)
                    del value
                if buffersize and next(rows, None) is not None:
                    raise RuntimeError("the Executor was shut down before a map with a buffersize had sent all its calls")
            finally:
                cancel_rest()

        try:
            send(buffersize)
        except KeyboardInterrupt:  # In a notebook the Executor lives on.
            cancel_rest()
            raise
        return results()

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Lets the job end once its calls have. A KeyboardInterrupt during the wait stops it at once."""
        self._link.close()
        if cancel_futures:
            self._link.cancel(None)
        if wait:
            self._link.wait()

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None) -> None:
        if isinstance(error, KeyboardInterrupt):
            self._link.abort()
        else:
            self.shutdown()
