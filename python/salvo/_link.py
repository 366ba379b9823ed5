"""The salvo process of an Executor. internal/calls/protocol.go describes the messages.

Callers only put items in a queue. One thread numbers the calls, writes them, and asks questions, so a
KeyboardInterrupt cannot fall in the middle of a message. A second thread hands out results, and a third
passes on what salvo says.
"""

from __future__ import annotations

import atexit
import collections
import concurrent.futures
import contextlib
import os
import queue
import shutil
import signal
import struct
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import BinaryIO, Protocol, Union

from ._results import Outcome, read_outcome, text
from ._script import current_run

PROTOCOL = "--protocol=1"
_HEADER = struct.Struct("<cQ")
# While more than _BUSY calls are under way, further ones are gathered for a moment. Otherwise each would
# cost a switch of threads and a write, and its task a sync.
_BUSY = 16
_GATHER_SECONDS = 0.002
# The user's modules that an interpreter is in the middle of importing.
importing: list[str] = []
# The run in which each job, by its real path, was last taken to its end. Equal calls of one run must each run.
finished: dict[str, int] = {}


class JobError(concurrent.futures.BrokenExecutor):
    """The job could not start, or has stopped with calls left."""


class Receiver(Protocol):
    """What waits for the result of a call. Just one of its methods is called, and once."""

    number: int

    def deliver(self, outcome: Outcome) -> None: ...

    def abandon(self, error: JobError | None) -> None:
        """No result will come. There is no error if the script has stopped the job itself."""


# A call is its receiver, its kind, its fields up to the parents, and each parent's stage and receiver.
_Call = tuple[Receiver, bytes, bytes, Sequence[tuple[str, Receiver]]]
_Item = Union[_Call, Callable[[], object]]


def find_program() -> str:
    """Prefers the salvo that came with the package, as its environment may not be on PATH."""
    if named := os.environ.get("SALVO_PROGRAM"):
        return named
    folder = Path(__file__).absolute().parent.parent
    prefixes = [folder]
    if folder.name.endswith("-packages"):
        prefixes.append(folder.parent.parent.parent)
    elif folder.name == "python":
        prefixes.append(folder.parent)
    found = shutil.which("salvo", path=os.pathsep.join(str(prefix / "bin") for prefix in prefixes)) or shutil.which("salvo")
    if found is None:
        raise JobError("the salvo command is not on PATH: install Salvo with pip, or set SALVO_PROGRAM")
    return found


def show(message: str) -> None:
    with contextlib.suppress(Exception):  # The script may have closed or replaced its stderr.
        sys.stderr.write(message)
        sys.stderr.flush()


class Link:
    """A running job. It is safe for concurrent use."""

    def __init__(self, directory: str | None, flags: Sequence[str]) -> None:
        if importing:  # Each interpreter of the new job would do the same, without end.
            raise RuntimeError(f"importing {importing[-1]} starts an Executor: put that under if __name__ == '__main__'")
        self.owner = os.getpid()
        self.directory = ""
        self.temporary = directory is None
        self._queue: queue.SimpleQueue[_Item | None] = queue.SimpleQueue()
        self._pending: dict[int, Receiver] = {}
        self._said: collections.deque[str] = collections.deque(maxlen=20)
        self._lock = threading.RLock()  # It orders the last item of the queue after all others.
        self.closed = self._aborted = self._ended = False

        command = [find_program(), "calls", PROTOCOL, *flags]
        self._run = current_run()
        if directory is not None:
            command.append("--job-dir=" + directory)
            if finished.get(os.path.realpath(directory)) == self._run:
                command.append("--same-run")
        (requests, to_requests), (results, to_results), (answers, to_answers) = os.pipe(), os.pipe(), os.pipe()
        self._requests: BinaryIO = open(to_requests, "wb", 1 << 16)  # noqa: SIM115
        self._results: BinaryIO = open(results, "rb", 1 << 16)  # noqa: SIM115
        self._answers: BinaryIO = open(answers, "rb")  # noqa: SIM115
        theirs = requests, to_results, to_answers
        try:
            # In a session of its own, it is not stopped when a notebook's cell is interrupted.
            self._process = subprocess.Popen(
                [*command, "--pipes=" + ",".join(map(str, theirs))],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                pass_fds=theirs,
                start_new_session=True,
            )
        finally:
            for fd in theirs:
                os.close(fd)
        self._done = threading.Event()
        self._listener, self._writer, self._reader = (
            threading.Thread(target=work, name="salvo" + work.__name__, daemon=True) for work in (self._listen, self._write, self._read)
        )
        for thread in self._listener, self._writer, self._reader:
            thread.start()
        _open.add(self)
        try:
            self.directory = os.fsdecode(self._in_turn(self._read_answer))
        except JobError:
            self.wait()
            raise self._error() from None
        except BaseException:
            self.abort()
            raise
        show("".join(self._said))

    def check_open(self) -> None:
        if self.closed:
            raise RuntimeError("cannot schedule new futures after shutdown")
        if self._ended:
            raise self._error()
        if self.owner != os.getpid():
            raise RuntimeError("an Executor cannot be used in a forked process")

    def add(self, call: _Call) -> None:
        with self._lock:
            self.check_open()
            self._queue.put(call)

    def put_blob(self, digest: bytes, data: bytes | memoryview) -> None:
        """Returns once data is no longer needed. To wait for large ones bounds the queue."""

        def write() -> bytes:
            self._requests.write(_HEADER.pack(b"B", len(digest) + len(data)) + digest)
            self._requests.write(data)
            return b""

        if len(data) < 1 << 16:
            data = bytes(data)
            self._queue.put(write)
        else:
            self._in_turn(write)

    def format_options(self, options: Iterable[tuple[str, str]]) -> str:
        """Returns options as a task file has them, or raises ValueError."""
        words = [f"{name}={value}" for name, value in options]
        if any("\0" in word for word in words):
            raise ValueError("an option holds a null character")
        answer = os.fsdecode(self._in_turn(lambda: self._ask(b"O", os.fsencode("\0".join(words)))))
        if answer.startswith("-"):
            raise ValueError(answer[1:])
        return answer[1:]

    def has_begun(self, receiver: Receiver) -> bool:
        return bool(self._choose(b"R", lambda: [receiver.number]))

    def cancel(self, receivers: Sequence[Receiver] | None) -> set[int]:
        """Cancels those that have not begun, of some calls or of all, and returns their numbers."""
        return self._choose(b"X", lambda: list(self._pending) if receivers is None else [r.number for r in receivers])

    def cancel_later(self, receivers: Sequence[Receiver]) -> None:
        """Never waits, so the garbage collector may call it, on any thread."""
        self._queue.put(lambda: self._ask_about(b"X", [r.number for r in receivers]))

    def close(self) -> None:
        """Lets the job end once its calls have. It never waits."""
        with self._lock:
            if not self.closed:
                self.closed = True
                self._queue.put(lambda: self._requests.write(_HEADER.pack(b"E", 0)))

    def wait(self) -> None:
        if threading.current_thread() is self._reader or self.owner != os.getpid():
            return
        try:
            self._done.wait()
        except BaseException:
            self.abort()
            raise

    def abort(self) -> None:
        """Stops the job. A further KeyboardInterrupt cuts the grace of its tasks short."""
        self.closed = self._aborted = True
        while self.owner == os.getpid():
            self._process.send_signal(signal.SIGINT)
            with contextlib.suppress(KeyboardInterrupt):
                self._process.wait()
                if threading.current_thread() is not self._reader:
                    self._done.wait(5)  # A callback of the user's may be holding the reader up.
                return

    def _error(self) -> JobError:
        said = "".join(line.removeprefix("salvo: ") for line in list(self._said)).strip()
        return JobError(said or f"salvo ended with the status {self._process.returncode}")

    def _in_turn(self, work: Callable[[], bytes]) -> bytes:
        """Has the writing thread do some work, after all that is queued."""
        done: concurrent.futures.Future[bytes] = concurrent.futures.Future()

        def run() -> None:
            try:
                done.set_result(work())
            except (OSError, EOFError):
                self._process.wait()
                self._listener.join(1)
                done.set_exception(self._error())

        with self._lock:
            if self._ended or self.owner != os.getpid():
                raise self._error()
            self._queue.put(run)
        return done.result()

    def _choose(self, kind: bytes, numbers: Callable[[], list[int]]) -> set[int]:
        try:
            answer = self._in_turn(lambda: self._ask_about(kind, numbers()))
        except JobError:
            return set()
        return set(struct.unpack(f"<{len(answer) // 8}Q", answer))

    def _ask_about(self, kind: bytes, numbers: list[int]) -> bytes:
        numbers, page = [n for n in numbers if n in self._pending], 1 << 20
        pages = (numbers[at : at + page] for at in range(0, len(numbers), page))
        return b"".join(self._ask(kind, struct.pack(f"<{len(some)}Q", *some)) for some in pages)

    def _ask(self, kind: bytes, body: bytes) -> bytes:
        self._requests.write(_HEADER.pack(kind, len(body)) + body)
        self._requests.flush()
        return self._read_answer()

    def _read_answer(self) -> bytes:
        header = self._answers.read(_HEADER.size)
        if len(header) < _HEADER.size:
            raise EOFError
        return self._answers.read(_HEADER.unpack(header)[1])

    def _write(self) -> None:
        count = 0
        while (item := self._queue.get()) is not None:
            try:
                if isinstance(item, tuple):
                    item[0].number, self._pending[count] = count, item[0]
                    count += 1
                    self._write_call(item)
                else:
                    item()
                if self._queue.empty():
                    self._requests.flush()
                    if isinstance(item, tuple) and len(self._pending) > _BUSY:
                        time.sleep(_GATHER_SECONDS)
            except (OSError, EOFError):  # Salvo has gone, which the reader is about to find.
                pass
            del item

    def _write_call(self, call: _Call) -> None:
        _, kind, fields, parents = call
        if parents:
            fields += "".join(f"{stage}.{parent.number}," for stage, parent in parents).encode()
        self._requests.write(_HEADER.pack(kind, len(fields)) + fields)

    def _listen(self) -> None:
        assert self._process.stderr is not None
        with self._process.stderr as lines:
            for line in lines:
                self._said.append(text(line))
                if self.directory and not self._aborted:
                    show(text(line))

    def _read(self) -> None:
        while (outcome := read_outcome(self._results)) is not None:
            self._pending.pop(outcome.number).deliver(outcome)
            del outcome
        self._process.wait()
        self._listener.join(1)
        with self._lock:
            self._ended = True
            self._queue.put(None)
        self._writer.join()
        for pipe in self._requests, self._results, self._answers:
            with contextlib.suppress(OSError):
                pipe.close()
        if self.temporary and self.directory:  # Salvo removes it, unless it is killed.
            shutil.rmtree(self.directory, ignore_errors=True)
        elif self._process.returncode == 0:
            finished[os.path.realpath(self.directory)] = self._run
        for receiver in self._pending.values():
            receiver.abandon(None if self._aborted else self._error())
        self._pending.clear()
        _open.discard(self)
        self._done.set()


_open: set[Link] = set()


@atexit.register
def _finish_all() -> None:
    """As concurrent.futures promises, a program ends only when its calls have, but for Ctrl-C."""
    interrupted = isinstance(getattr(sys, "last_value", None), KeyboardInterrupt)
    for link in [link for link in _open.copy() if link.owner == os.getpid()]:
        if interrupted:
            link.abort()
        else:
            link.close()
            link.wait()
