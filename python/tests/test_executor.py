"""The behaviour that the documentation of concurrent.futures gives, and Salvo's additions to it."""

import asyncio
import concurrent.futures as cf
import csv
import functools
import itertools
import json
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from dataclasses import dataclass

import numpy as np
import pytest
from conftest import wait_until

import salvo
from salvo._titles import title


def hold(gate):
    while not os.path.exists(gate):
        time.sleep(0.005)
    return "released"


@dataclass
class Point:
    x: float


class Refusal(Exception):
    pass


def throw(error):
    raise error


def test_submit_and_map(pool):
    assert isinstance(pool, cf.Executor)
    assert pool.submit(lambda fn, self: (fn, self), fn=1, self=2).result() == (1, 2)
    assert list(pool.map(pow, range(500), itertools.repeat(2), chunksize=7)) == [n**2 for n in range(500)]
    assert list(pool.map(abs, [])) == []
    assert pool.submit(lambda *many: sum(many), *range(5000)).result() == sum(range(5000))
    with pytest.raises(ValueError):
        pool.map(abs, [1], chunksize=0)


def test_values_come_back_as_they_were(pool):
    values = [None, True, 1, 1.0, -0.0, 2**70, float("inf"), "", "é\n'$x\0", "\ud83d\ude00", b"\x80", (1,), [1, (2,)], {1: 2}, {"a": 1.5}]
    values += ["#salvo inputs x", {3}, Point(1), 1j]
    assert list(map(repr, pool.map(lambda value: value, values))) == list(map(repr, values))
    assert pool.submit(lambda point: point, Point(2)).result() == Point(2)


def test_map_reads_its_input_at_once_unless_it_has_a_buffer(pool):
    numbers = iter(range(10))
    results = pool.map(abs, numbers)
    assert next(numbers, "spent") == "spent"
    assert list(results) == list(range(10))
    numbers = itertools.count()
    assert list(itertools.islice(pool.map(abs, numbers, buffersize=3), 4)) == [0, 1, 2, 3]
    assert next(numbers) == 7


def test_a_map_that_a_shutdown_cuts_short_says_so():
    with salvo.Executor(max_workers=1) as pool:
        results = pool.map(abs, range(3), buffersize=2)
    assert [next(results), next(results)] == [0, 1]
    with pytest.raises(RuntimeError, match="shut down"):
        next(results)


def test_map_raises_at_the_value_that_failed(pool):
    results = pool.map(lambda n: 1 // n, [1, 0, 1])
    assert next(results) == 1
    with pytest.raises(ZeroDivisionError):
        next(results)


def test_an_exception_has_its_remote_traceback(pool):
    error = pool.submit(throw, Refusal("no", 2)).exception()
    assert type(error) is Refusal and error.args == ("no", 2)
    assert "in throw\n    raise error" in str(error.__cause__)
    assert isinstance(pool.submit(sys.exit, 3).exception(), SystemExit)


def test_an_exception_with_arguments_of_its_own_comes_back_as_it_was(pool):
    class BadLine(ValueError):
        def __init__(self, path, line=0):
            super().__init__(f"{path}:{line}")
            self.line = line

    class Missing(FileNotFoundError):
        def __init__(self, *, sample):
            super().__init__(2, "no reads", sample)

    def facts(error):
        return type(error), str(error), error.args, vars(error), getattr(error, "errno", None)

    for make in (
        lambda: BadLine("a.txt", 3),
        lambda: Missing(sample="s1"),
        lambda: subprocess.CalledProcessError(returncode=2, cmd="ls"),
        lambda: json.JSONDecodeError("bad", "{x", 1),
        lambda: np.exceptions.AxisError(2, 1),
    ):
        assert facts(pool.submit(lambda make: throw(make()), make).exception()) == facts(make())


def test_a_table_of_results_shows_no_pickles(project):
    script = """
        import collections, dataclasses, numpy as np, salvo
        Fit = dataclasses.make_dataclass("Fit", ["a", "b"])
        Pair = collections.namedtuple("Pair", "a b")
        values = [{"a": np.float64(1.5), "b": np.arange(2)}, Fit(float("nan"), np.eye(9)), Pair(1, "x.\\n"), np.float32(0.5), (1, 2)]
        with salvo.Executor("job.salvo") as pool:
            print(len(list(pool.map(lambda value: value, values))))
    """
    assert project.run(script) == 5
    rows = [row[3:] for row in csv.reader(project.salvo("output", "job.salvo", "--csv").splitlines(keepends=True))]
    assert rows == [
        ["a", "b", "stdout"],
        ["1.5", "[0,1]", ""],
        ["NaN", "<ndarray>", ""],
        ["1", "x.\n", ""],
        ["", "", "0.5"],
        ["", "", "[1, 2]"],
    ]


def test_what_cannot_be_pickled_fails_only_its_future(pool):
    def odd():
        raise Refusal("odd", threading.Lock())

    unsent = pool.submit(id, threading.Lock())
    assert "pickle" in str(unsent.exception())
    assert pool.submit(id, unsent).exception().__cause__ is unsent.exception()
    assert "pickle" in str(pool.submit(threading.Lock).exception())
    assert "Refusal: ('odd'" in str(pool.submit(odd).exception())
    assert pool.submit(abs, -1).result() == 1


def test_a_crash_or_a_timeout_costs_only_its_call(pool):
    assert pool.submit(os._exit, 7).exception().row.exit == 7
    assert pool.submit(signal.raise_signal, signal.SIGSEGV).exception().row.signal == "SIGSEGV"
    assert pool.options(maxtime=0.05).submit(time.sleep, 60).exception().row.status == "timeout"
    assert pool.options(cores=999).submit(abs, 1).exception().row.status == "unplaceable"
    assert pool.submit(abs, -1).result() == 1


def test_first_calls_that_never_return_are_not_blamed_on_the_interpreter():
    with salvo.Executor() as fresh:
        assert fresh.options(maxtime=1).submit(time.sleep, 60).exception().row.reason == "ran past its maxtime of 1s"
        stopped = [fresh.submit(os._exit, 0) for _ in range(8)]  # as Fortran's STOP does
        assert {future.exception().row.reason for future in stopped} == {"its resident program exited with 0"}
        assert fresh.submit(abs, -1).result() == 1


def test_timeouts_wait_and_as_completed(pool, tmp_path):
    slow, quick = pool.submit(hold, tmp_path / "gate"), pool.submit(abs, -1)
    assert cf.wait([slow, quick], return_when=cf.FIRST_COMPLETED) == ({quick}, {slow})
    failing = pool.submit(throw, KeyError())
    assert cf.wait([slow, failing], return_when=cf.FIRST_EXCEPTION).done == {failing}
    for wait in slow.result, slow.exception, lambda t: list(cf.as_completed([slow], t)):
        with pytest.raises(cf.TimeoutError):
            wait(0.01)
    with pytest.raises(cf.TimeoutError):
        next(pool.map(hold, [tmp_path / "gate"], timeout=0.01))
    order = cf.as_completed([slow, quick])
    assert next(order) is quick
    (tmp_path / "gate").touch()
    assert next(order).result() == "released"


def test_only_a_call_that_has_not_begun_can_be_cancelled(pool, tmp_path):
    running = [pool.submit(hold, tmp_path / "gate") for _ in range(2)]
    wait_until(lambda: all(future.running() for future in running))
    waiting = [pool.submit(os.mkdir, tmp_path / f"ran{n}") for n in range(30)]
    child, called = pool.submit(id, waiting[0]), queue.SimpleQueue()
    waiting[0].add_done_callback(called.put)
    assert not running[0].cancel() and not waiting[0].running()
    assert all(future.cancel() and future.cancelled() and future.done() and future.cancel() for future in waiting)
    assert called.get(timeout=60) is waiting[0] and not cf.wait(waiting, timeout=60).not_done
    with pytest.raises(cf.CancelledError):
        waiting[0].result()
    assert isinstance(child.exception().__cause__, cf.CancelledError)
    (tmp_path / "gate").touch()
    assert [future.result() for future in running] == ["released"] * 2
    assert not running[0].cancel() and not running[0].running()
    assert os.listdir(tmp_path) == ["gate"]


def test_a_callback_may_use_the_pool(pool):
    found = queue.SimpleQueue()
    first = pool.submit(time.sleep, 0.01)
    first.add_done_callback(lambda _: 1 / 0)
    first.add_done_callback(lambda _: found.put(pool.options(retries=3).submit(len, bytes(1 << 20))))
    assert found.get(timeout=60).result() == 1 << 20


def test_asyncio(pool):
    async def both():
        return await asyncio.gather(asyncio.wrap_future(pool.submit(abs, -1)), asyncio.get_running_loop().run_in_executor(pool, abs, -2))

    assert asyncio.run(both()) == [1, 2]


def test_threads_get_their_own_results(pool):
    with cf.ThreadPoolExecutor(8) as threads:
        assert list(threads.map(lambda n: pool.submit(abs, -n).result(), range(100))) == list(range(100))


def test_shutdown(tmp_path):
    pool = salvo.Executor(max_workers=1)
    running = pool.submit(hold, tmp_path / "gate")
    wait_until(running.running)
    waiting = [pool.submit(abs, n) for n in range(5)]
    pool.shutdown(wait=False, cancel_futures=True)
    for refused in lambda: pool.submit(abs, 1), lambda: pool.map(abs, [1]), lambda: pool.shell("true"):
        with pytest.raises(RuntimeError, match="after shutdown"):
            refused()
    assert not running.done()
    (tmp_path / "gate").touch()
    pool.shutdown()
    assert running.result(0) == "released" and all(future.cancelled() for future in waiting)
    assert not pool.directory.exists()


def test_a_future_is_a_dependency(pool):
    parts = [pool.submit(Point, n) for n in range(20)]
    total = pool.submit(lambda found: sum(point.x for point in found["parts"]), {"parts": parts})
    row = pool.shell("echo 2")
    assert pool.submit(lambda a, b: a * int(b.stdout), total, b=row).result() == 380
    assert list(pool.map(lambda point: (point, total), parts[:2])) == [(Point(0), 190), (Point(1), 190)]
    failed = pool.submit(throw, Refusal())
    error = pool.submit(id, failed).exception()
    assert error.row.status == "skipped" and "throw" in error.row.reason and error.__cause__ is failed.exception()
    assert isinstance(pool.submit(id, cf.Future()).exception(), TypeError)


def test_shell(pool):
    row = pool.shell("cores=2; echo $cores\necho 'b' >&2 # note").result()
    assert (row.status, row.exit, row.stdout, row.stderr) == ("success", 0, "2\n", "b\n")
    with pytest.raises(salvo.TaskError, match="exit code 3\nwhy"):
        pool.shell("echo why >&2; exit 3").result()


def test_options(pool, tmp_path):
    def look():
        return os.environ["SALVO_CORES"], os.environ["A"], os.getcwd()

    def second_try():
        existed = os.path.exists("tried")
        open("tried", "w").close()
        return 1 / existed

    view = pool.options(cores=2, dir=tmp_path, env={"A": "1,B='2"})
    assert view.submit(look).result() == ("2", "1,B='2", str(tmp_path))
    assert view.options(retries=1).submit(second_try).result() == 1
    with pytest.raises(ValueError, match="memory"):
        pool.options(memory="lots")


def test_a_call_has_the_variables_that_it_names_as_they_are_now(pool, monkeypatch):
    monkeypatch.setenv("SET_LATE", "a, b")
    assert pool.submit(lambda: os.environ.get("SET_LATE")).result() == "a, b"
    assert pool.options(env={"SET_LATE": "c"}).submit(lambda: os.environ.get("SET_LATE")).result() == "c"
    assert pool.shell("echo $SET_LATE").result().stdout == "a, b\n"


def test_a_call_is_shown_as_it_would_be_written():
    args = np.float64(0.5), {"t": [1, Point(2)]}, Point("a\nb"), np.zeros(3), 10**5000
    assert title("f", args, {"k\n": None}) == "f(0.5, {'t': [1, <Point>]}, Point(x='a\\nb'), <ndarray>, ..., k=None)"
    assert len(title("f", range(10**9), {})) == 103


def test_interpreters_stay_warm_and_large_values_travel_once(pool):
    def spoil(array, n):
        array += 1
        return os.getpid(), array.sum() + n

    array, blobs = np.zeros(1 << 20), pool.directory / "blobs.pack"
    pool.submit(abs, 0).result()
    before = blobs.stat().st_size
    results = [*pool.map(spoil, itertools.repeat(array), range(10)), pool.submit(lambda d: spoil(**d), {"array": array, "n": 10}).result()]
    assert [total for _, total in results] == [array.size + n for n in range(11)]
    assert len({pid for pid, _ in results}) <= 2
    assert blobs.stat().st_size - before < 1.1 * array.nbytes
    assert np.array_equal(pool.submit(np.negative, pool.submit(np.arange, 1 << 21)).result(), -np.arange(1 << 21))


def test_a_call_gets_its_arguments_as_they_were_and_still_shared(pool):
    items = [1]
    futures = []
    for _ in range(3):
        futures.append(pool.submit(len, items))
        items.append(1)
    assert [future.result() for future in futures] == [1, 2, 3]
    assert pool.submit(lambda a, b: a is b["a"], items, {"a": items}).result()
    assert pool.submit(lambda a: a is items, items).result()


def test_each_call_has_its_own_copy_of_what_its_function_is_bound_to(pool):
    class Walker:
        def __init__(self):
            self.path = []

        def __call__(self, step):
            self.path.append(step)
            return len(self.path)

    for function in Walker(), Walker().__call__, functools.partial(Walker.__call__, Walker()):
        assert list(pool.map(function, range(5))) == [1] * 5


def test_map_takes_its_function_before_it_reads_its_input(pool):
    seen = []
    assert list(pool.map(lambda _: len(seen), (seen.append(n) for n in range(2)))) == [0, 0]


def test_each_call_sees_its_own_version_of_a_class(pool):
    class Config:
        rate = 0

    futures = []
    for Config.rate in [1, 2, 1, 2, 2, 1] * 3:
        futures.append(pool.submit(lambda: Config.rate))
    assert [future.result() for future in futures] == [1, 2, 1, 2, 2, 1] * 3


def test_a_cached_function_of_the_script(pool):
    @functools.cache
    def fib(n):
        return n if n < 2 else fib(n - 1) + fib(n - 2)

    assert pool.submit(fib, 80).result() == 23416728348467685


def test_a_call_cannot_disturb_the_protocol(pool, capsys):
    def rude():
        print("@1.1 ok hello")
        os.chdir("/")
        return sys.stdin.read(), os.system("cat; echo x >&3 2>/dev/null") != 0

    assert pool.submit(rude).result() == ("", True)
    assert "hello" in capsys.readouterr().err
    assert set(pool.map(lambda _: os.getcwd(), range(10))) == {os.getcwd()}
