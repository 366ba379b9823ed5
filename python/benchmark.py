"""Measures the Executor beside its peers, on 2 slots. make bench BENCH=python runs it, and docs/performance.md has the method.

benchmark.py [--quick] [map | submit | serial | numpy | million]...
"""

import concurrent.futures as cf
import contextlib
import importlib.util
import inspect
import itertools
import json
import os
import shutil
import statistics
import subprocess
import sys
import time

import salvo
from salvo._link import find_program

SLOTS = 2
QUICK = "--quick" in sys.argv
ROUNDS = 1 if QUICK else 3


def size(calls):
    return max(calls // 100, 4) if QUICK else calls


def trivial(x):
    return x + 1


def nap(seconds):
    from time import sleep  # Parsl gives a function no globals.

    sleep(seconds)


def simulate(seed, products):
    """Is the call of the benchmark of resident programs."""
    import numpy

    a = numpy.random.default_rng(seed).random((64, 64))
    return sum(float((a @ a).trace()) for _ in range(products))


def bare_python(code):
    """Starts a process that knows simulate and nothing else."""
    return subprocess.Popen([sys.executable, "-c", inspect.getsource(simulate) + code], stdout=subprocess.PIPE)


@contextlib.contextmanager
def salvo_pool():
    with salvo.Executor("job.salvo", max_workers=SLOTS) as pool:
        yield pool
    status = json.loads(subprocess.check_output([find_program(), "status", "job.salvo", "--json"]))
    assert status["success"] == status["total"] > 0, status
    shutil.rmtree("job.salvo")


@contextlib.contextmanager
def dask_pool():
    from distributed import Client

    with Client(n_workers=SLOTS, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, silence_logs=50) as client:
        yield Dask(client)


class Dask:
    def __init__(self, client):
        from distributed import as_completed

        self.client, self.as_completed = client, as_completed

    def submit(self, function, x):
        return self.client.submit(function, x, pure=False)

    def map(self, function, values):
        return self.client.gather(self.client.map(function, values, pure=False))


@contextlib.contextmanager
def parsl_pool():
    import parsl
    from parsl.concurrent import ParslPoolExecutor

    os.environ["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])  # Parsl looks there for its programs.
    executor = parsl.HighThroughputExecutor(address="127.0.0.1", max_workers_per_node=SLOTS, encrypted=False)
    with ParslPoolExecutor(parsl.Config(executors=[executor], initialize_logging=False, usage_tracking=0)) as pool:
        yield pool


# A peer's pool, the module that it needs, and by how much its number of calls is divided.
PEERS = {
    "ProcessPoolExecutor": (lambda: cf.ProcessPoolExecutor(SLOTS), "concurrent", 1),
    "Parsl": (parsl_pool, "parsl", 15),
    "Dask": (dask_pool, "distributed", 30),
}


def by_map(pool, calls):
    return sum(pool.map(trivial, range(calls)))


def by_submit(pool, calls):
    futures = [pool.submit(trivial, x) for x in range(calls)]
    if isinstance(pool, Dask):
        return sum(result for _, result in pool.as_completed(futures, with_results=True))
    return sum(future.result() for future in cf.as_completed(futures))


def one_at_a_time(pool, calls):
    return sum(pool.submit(trivial, x).result() for x in range(calls))


def rate(pool, work, calls):
    began = time.perf_counter()
    assert work(pool, calls) == calls * (calls + 1) // 2
    return calls / (time.perf_counter() - began)


def compare(parts):
    """Keeps all pools open and warm, and has them take turns."""
    pools = {"Salvo": (salvo_pool, "salvo", 1), **PEERS}
    for name in [name for name, (_, module, _) in pools.items() if not importlib.util.find_spec(module)]:
        print(f"{name} is left out: install {pools.pop(name)[1]}")
    with contextlib.ExitStack() as stack:
        opened = {}
        for name in sorted(pools, key=lambda name: name != "ProcessPoolExecutor"):  # It forks, and so goes before any thread.
            opened[name] = stack.enter_context(pools[name][0]())
            list(opened[name].map(nap, [0.1] * 2 * SLOTS))
            by_map(opened[name], 20)
        for part, work in ("map", by_map), ("submit", by_submit), ("serial", one_at_a_time):
            if part not in parts:
                continue
            rates = {name: [] for name in pools}
            for _, name in itertools.product(range(ROUNDS), pools):
                rates[name].append(rate(opened[name], work, size(50 if part == "serial" else 15_000 // pools[name][2])))
            for name, found in rates.items():
                ratio = statistics.median(ours / theirs for ours, theirs in zip(rates["Salvo"], found))
                print(f"{part}: {name} {statistics.median(found):,.0f} calls/s" + (f", Salvo {ratio:.2f} times that" * (name != "Salvo")))


def numpy_calls():
    """Times each side from its start to its end, and returns Salvo's share of the bare rate."""
    calls = size(5000)
    os.environ["OMP_NUM_THREADS"] = "1"
    timing = "import numpy, timeit; print(timeit.timeit(lambda: simulate(0, 500), number=100) / 50_000)"
    timers = [bare_python(timing) for _ in range(SLOTS)]  # Cores are slower when all are busy.
    products = round(0.006 / statistics.mean(float(timer.communicate()[0]) for timer in timers))
    began = time.perf_counter()
    loops = [bare_python(f"print([simulate(seed, {products}) for seed in range({slot}, {calls}, {SLOTS})])") for slot in range(SLOTS)]
    expected = sorted(value for loop in loops for value in json.loads(loop.communicate()[0]))
    bare, began = time.perf_counter() - began, time.perf_counter()
    with salvo_pool() as pool:
        assert sorted(pool.map(simulate, range(calls), itertools.repeat(products))) == expected
    ours = time.perf_counter() - began
    print(f"numpy: {calls:,} calls of {bare * SLOTS / calls * 1000:.1f} ms; bare loops {bare:.1f} s, Salvo {ours:.1f} s: {bare / ours:.0%}")
    return bare / ours


def peak_mb(pid):
    with open(f"/proc/{pid}/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) * 1024 / 1e6


def many(calls):
    with salvo_pool() as pool:
        began = time.perf_counter()
        for done, result in enumerate(pool.map(trivial, range(calls)), 1):
            assert result == done
        speed = calls / (time.perf_counter() - began)
        job = json.loads(subprocess.check_output([find_program(), "status", "job.salvo", "--json"]))
        peaks = peak_mb(job["pid"]), peak_mb(job["workers"][0]["pid"]), peak_mb(os.getpid())
    print(
        f"million: {calls:,} calls at {speed:,.0f}/s; peak MB of the coordinator {{:.0f}}, worker {{:.0f}}, script {{:.0f}}".format(*peaks)
    )


def main():
    parts = [word for word in sys.argv[1:] if word != "--quick"] or ["million", "numpy", "map", "submit", "serial"]
    if "million" in parts:
        many(size(100_000))
        many(size(1_000_000))
    if "numpy" in parts and not importlib.util.find_spec("numpy"):
        print("numpy is left out: install numpy")
    elif "numpy" in parts:
        print(f"numpy: the median is {statistics.median(numpy_calls() for _ in range(ROUNDS)):.0%}")
    if {"map", "submit", "serial"} & set(parts):
        compare(parts)


if __name__ == "__main__":
    main()
