"""Running a script again: what is reused, and what must not be."""

import contextlib
import importlib
import json
import os
import sqlite3
import subprocess
import sys

import pytest
from conftest import ROOT, next_run, wait_until

import salvo
from salvo._link import find_program

# Each call returns a value, and a token that tells whether it has run anew.
STUDY = """
    import abc, collections, dataclasses, enum, functools, json, os, pathlib, re, typing
    import salvo, model
    from pkg import tool

    SCALE = 2
    TAGS = {"a", "b", "c", ("d", frozenset("efg"))}
    T = typing.TypeVar("T")
    Pair = collections.namedtuple("Pair", "a b")

    class Kind(enum.Enum):
        HOT = 1

    @dataclasses.dataclass(frozen=True)
    class Point(typing.Generic[T]):
        x: int
        kind: Kind = Kind.HOT
        @property
        def size(self): return self.x + 10

    class Shape(abc.ABC):
        SIDES = 3

    def helper(x): return x * SCALE
    def make(offset): return lambda: offset
    def by_global(): return helper(1)
    def by_default(x=1, *, y=1): return x + y
    def by_code(): return [n + 1 for n in range(2) if "a" in {"a", "b", "c"}]
    def by_import():
        import late
        return late.VALUE
    def by_variable(): return os.environ["RATE"]
    def by_file(path): return open(path).read()
    def steady():
        class Inner: pass
        return len(TAGS), Pair(1, 2), re.compile("a").pattern
    def logs(path):
        with open(path, "a") as file: file.write("x")
    def run(function, *args): return function(*args), os.urandom(8).hex()

    calls = {
        "global": [by_global], "default": [by_default], "code": [by_code], "closure": [make(1)], "argument": [repr, 1],
        "method": [lambda p: p.size, Point(1)], "attribute": [lambda: Shape.SIDES], "module": [model.f], "package": [tool.f],
        "import": [by_import], "variable": [by_variable], "file": [by_file, pathlib.Path("data.txt")], "steady": [steady],
        "log": [logs, "calls.log"], "partial": [functools.partial(pow, 2), 3], "set": [len, {Point(1), Point(2), "x", "y"}],
    }
    with salvo.Executor("job.salvo") as pool:
        futures = {name: pool.submit(run, *call) for name, call in calls.items()}
        futures["child"] = pool.submit(run, lambda parent: parent[0], futures["global"])
        futures["steady child"] = pool.submit(run, len, futures["steady"])
        results = {name: future.result() for name, future in futures.items()}
        results["shell"] = pool.shell("sh step.sh; date +%N").result().stdout.split()
        assert pool.submit(Point, 3).result() == Point(3)
    print(json.dumps(results))
"""
FILES = {
    "model.py": "import deep\ndef f(): return deep.VALUE",
    "deep.py": "VALUE = 1",
    "late.py": "VALUE = 1",
    "pkg/__init__.py": "",
    "pkg/tool.py": "from . import part\ndef f(): return part.VALUE",
    "pkg/part.py": "VALUE = 1",
    "data.txt": "1",
    "calls.log": "1",
    "step.sh": "echo 1",
}


def test_just_the_calls_that_have_changed_run_again(project):
    for name, text in FILES.items():
        project.write(name, text)
    first = project.run(STUDY, RATE="1")
    project.write("calls.log", "cleared")
    assert project.run(STUDY, RATE="1") == first
    assert project.stderr == ""

    edited = STUDY
    edits = {"SCALE = 2": "SCALE = 3", "y=1": "y=2", "n + 1": "n + 2", "make(1)": "make(2)", "[repr, 1]": "[repr, 1.0]"}
    for old, new in (edits | {"SIDES = 3": "SIDES = 4"}).items():
        edited = edited.replace(old, new)
    for name, text in FILES.items():
        project.write(name, text.replace("1", "2"))
    second = project.run(edited, RATE="2")
    unchanged = {"steady", "steady child", "log", "partial", "set", "method"}
    assert {name for name in first if first[name][0] == second[name][0]} == unchanged
    assert {name for name in first if first[name][1] == second[name][1]} == unchanged
    assert project.run(edited.replace("x + 10", "x + 20"), RATE="2")["method"][0] == 21
    assert project.status()["total"] == project.status()["success"] == len(first) + 1


# The version that each needs, some definitions, and a call that returns 1.
ANNOTATED = [
    ((3, 9), "class Row(typing.NamedTuple): a: list[int]", "lambda row: row.a, Row(1)"),
    ((3, 9), "class Keys(typing.TypedDict, total=False): a: int", "lambda: Keys(a=1)['a'] + Keys.__total__,"),
    ((3, 9), "class Plain(abc.ABC): a: int", "lambda: len(Plain.__annotations__),"),
    ((3, 9), "pass", "lambda space: space.a, types.SimpleNamespace(a=1)"),
    ((3, 10), "def optional(a: int | None): return a", "optional, 1"),
    ((3, 12), "type Alias[T] = list[T]\ndef aliased[T](a: Alias[T]): return a", "aliased, 1"),
    ((3, 14), "def checked(a: OnlyForCheckers): return a", "checked, 1"),
    ((3, 14), "@dataclasses.dataclass\nclass Node: a: OnlyForCheckers; after: Node | None = None", "lambda node: node.a, Node(1)"),
    ((3, 15), "lazy import mine\nlazy from mine import VALUE", "lambda: mine.VALUE * VALUE,"),
]


def test_annotated_code_runs_and_resumes(project):
    cases = [case for case in ANNOTATED if sys.version_info >= case[0]]
    script = "import abc, dataclasses, json, os, types, typing, salvo\n" + "".join(f"{code}\n" for _, code, _ in cases)
    script += "def run(function, *args): return function(*args), os.urandom(8).hex()\nwith salvo.Executor('job.salvo') as pool:\n"
    script += f"    print(json.dumps([pool.submit(run, *call).result() for call in [{', '.join(f'({call})' for *_, call in cases)}]]))"
    project.write("mine.py", "VALUE = 1")
    first = project.run(script)
    assert [value for value, _ in first] == [1] * len(cases)
    assert project.run(script) == first
    assert project.stderr == ""


def test_a_call_runs_again_when_a_module_changes_that_its_code_does_not_name(project):
    script = """
        import json, os, pathlib, pickle, pydoc, salvo, saved
        if not os.path.exists("model.pkl"): pathlib.Path("model.pkl").write_bytes(pickle.dumps(saved.Model()))
        def named(): return saved.Model().predict()
        def unpickled(): return pickle.loads(pathlib.Path("model.pkl").read_bytes()).predict()
        def located(): return pydoc.locate("plugin.VALUE")
        def run(function, *args): return function(*args), os.urandom(8).hex()
        with salvo.Executor("job.salvo", max_workers=1) as pool:
            print(json.dumps([pool.submit(run, f).result() for f in (named, int, unpickled, located, located)]))
    """
    project.write("saved.py", "from deep import VALUE\nclass Model:\n    def predict(self): return VALUE")
    runs = []
    for value in 1, None, 22:
        if value:
            project.write("deep.py", f"VALUE = {value}")
            project.write("plugin.py", f"VALUE = {value}")
        runs.append(project.run(script))
    assert runs[0] == runs[1]
    assert [value for value, _ in runs[2]] == [22, 0, 22, 22, 22]
    assert runs[2][1] == runs[0][1]


def test_equal_calls_each_run_and_failed_ones_run_again(tmp_path):
    def draw():
        return os.urandom(8)

    def fragile():
        return os.listdir(tmp_path / "needed")

    def run(count):
        with next_run(tmp_path / "job") as pool:
            parent = pool.submit(fragile)
            return [pool.submit(draw) for _ in range(count)], pool.submit(len, parent)

    first, child = run(3)
    assert isinstance(child.exception().__cause__, FileNotFoundError)
    (tmp_path / "needed").mkdir()
    second, child = run(5)
    assert child.result() == 0
    assert [f.result() for f in second[:3]] == [f.result() for f in first]
    assert len({f.result() for f in second}) == 5


def test_equal_calls_each_run_also_in_several_executors_of_one_run(project):
    script = """
        import json, os, salvo
        def draw():
            with salvo.Executor("job.salvo") as pool: return pool.submit(os.urandom, 8).result().hex()
        print(json.dumps([draw() for _ in range(2)]))
    """
    first = project.run(script)
    second = project.run(script.replace("range(2)", "range(3)"))
    assert second[:2] == first and len(set(second)) == 3 == project.status()["success"]


READER = """
    import functools, json, os, pathlib, salvo, configured
    def read(name): return open(f"in{os.sep}{name}").read()
    cached = functools.cache(read)
    def run(function): return lambda *args: [function(*args), os.urandom(8).hex()]
    with salvo.Executor("job.salvo", max_workers=1) as pool:
        results = [*pool.map(run(read), "ab"), *pool.map(run(cached), "bb"), *pool.map(run(lambda _: configured.RATE), "12")]
        results.append(pool.submit(run(lambda path: os.popen(f"cat {path}").read()), pathlib.Path("plain")).result())
        results.append(pool.submit(run(lambda: max(path.stem for path in pathlib.Path("found").glob("*.csv")))).result())
    print(json.dumps(results))
"""


def test_a_call_runs_again_when_a_file_that_it_has_read_changes(project):
    project.write("configured.py", "RATE = open('rate').read()")
    changing = "in/b", "rate", "plain"
    for name in "in/a", *changing:
        project.write(name, "1")
    project.write("found/1.csv", "")
    first = project.run(READER)
    assert project.run(READER) == first
    project.write("found/22.csv", "")
    assert project.stderr == "" and list(map(json.loads, project.salvo("output", "job.salvo").splitlines())) == first
    for name in changing:
        project.write(name, "22")
    second = project.run(READER)
    assert second[0] == first[0] and [value for value, _ in second[1:]] == ["22"] * 7


def test_a_call_runs_again_when_a_program_or_a_library_that_it_uses_changes(project):
    script = """
        import contextlib, ctypes, json, os, sqlite3, subprocess, salvo
        def at(name): return os.path.join("parts", name)
        def on_path(): return int(subprocess.check_output(["solver"]))
        def argument(): return int(subprocess.check_output(["cat", "input"], cwd="parts"))
        def line(): return int(subprocess.check_output("true && solver | cat", shell=True))
        def system(): return os.system("sh " + at("exit")) >> 8
        def library(): return ctypes.CDLL(at("library")).value()
        def database():
            with contextlib.closing(sqlite3.connect(at("database"))) as db: return db.execute("pragma user_version").fetchone()[0]
        def writer(): return subprocess.call(["touch", at("output")])
        def run(function): return function(), os.urandom(8).hex()
        with salvo.Executor("job.salvo", max_workers=1) as pool:
            functions = writer, on_path, argument, line, system, library, library, database
            print(json.dumps([pool.submit(run, function).result() for function in functions]))
    """
    parts, runs = project.folder / "parts", []
    for value in 1, None, 22:
        if value:
            for name, text in {"solver": f"#!/bin/sh\necho {value}", "input": value, "exit": f"exit {value}", "output": value}.items():
                project.write(f"parts/{name}", str(text))
            (parts / "solver").chmod(0o755)
            subprocess.run(["cc", "-shared", "-xc", "-o", parts / "library", "-"], input=b"int value() { return %d; }" % value, check=True)
            with contextlib.closing(sqlite3.connect(parts / "database")) as db:
                db.execute(f"pragma user_version = {value}")
        runs.append(project.run(script, PATH=f"{parts}:{os.environ['PATH']}"))
    assert runs[0] == runs[1]
    assert [value for value, _ in runs[2]] == [0] + [22] * 7


def test_salvo_itself_is_no_input_of_a_call_with_a_parent(tmp_path):
    with salvo.Executor(tmp_path / "job") as pool:
        assert pool.submit(abs, pool.submit(int, "-1")).result() == 1
    assert subprocess.check_output([find_program(), "output", tmp_path / "job", "--stderr"]) == b""


ASSIGNER = """
    import json, os, random, sys, salvo, config, model
    from config import GRID
    def work(): return model.describe(), os.urandom(8).hex()
    def draw(): return random.random()
    random.seed(SEED)
    GRID["step"] = 2
    model.Solver.order = 2
    model.set_mode("fast")
    sys.argv[1:] = [WORD]
    with salvo.Executor("job.salvo", max_workers=1) as pool:
        futures = [pool.submit(work) for config.RATE in RATES]
        futures += [pool.submit(draw), pool.submit(lambda: sys.argv[1])]
    print(json.dumps([future.result() for future in futures]))
"""
MODEL = """
    import config
    from config import GRID
    MODE = "slow"
    class Solver: order = 1
    def set_mode(mode):
        global MODE
        MODE = mode
    def describe(): return config.RATE, GRID["step"], Solver.order, MODE
"""


def test_calls_see_what_the_script_has_set(project):
    project.write("config.py", "RATE = 1 / 3\nGRID = {'step': 1}")
    project.write("model.py", MODEL)
    first = project.run("    SEED, WORD, RATES = 1, 'a', [2, 3]" + ASSIGNER)
    assert [first[0][0], first[1][0], first[3]] == [[2, 2, 2, "fast"], [3, 2, 2, "fast"], "a"]
    second = project.run("    SEED, WORD, RATES = 2, 'b', [2, 4]" + ASSIGNER)
    assert second[0] == first[0] and second[1][0][0] == 4 and second[2] != first[2] and second[3] == "b"


def test_a_script_keeps_the_modules_that_it_has_loaded(pool, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "loaded.py").write_text("def value(): return 1")
    module = importlib.import_module("loaded")
    assert pool.submit(module.value).result() == 1
    (tmp_path / "loaded.py").write_text("def value(): return 22")
    assert pool.submit(module.value).result() == 1
    assert pool.submit(importlib.reload(module).value).result() == 22


KILLED = """
    import json, os, sys, time, salvo
    def work(n):
        os.mkdir(f"ran/{n}.{os.urandom(4).hex()}")
        while n >= 3 and not os.path.exists("go"): time.sleep(0.01)
        return n
    with salvo.Executor("job.salvo", max_workers=1) as pool:
        results = pool.map(work, range(COUNT))
        print(json.dumps([next(results) for _ in range(3)]), flush=True)
        list(results)
"""


def test_a_killed_script_resumes_and_calls_that_it_no_longer_makes_do_not_run(project):
    def ran():
        return sorted(int(name.split(".")[0]) for name in os.listdir(project.folder / "ran"))

    (project.folder / "ran").mkdir()
    script = project.start(KILLED.replace("COUNT", "9"))
    assert script.stdout.readline() == "[0, 1, 2]\n"
    wait_until(lambda: 3 in ran())
    script.kill()
    script.communicate()
    wait_until(lambda: not project.processes())
    assert project.status()["reason"] == "its script has ended"
    project.write("go", "")
    project.run(KILLED.replace("COUNT", "5"))
    project.salvo("resume", "job.salvo")
    assert ran() == [0, 1, 2, 3, 3, 4]
    assert (project.status()["total"], project.status()["success"], project.status()["state"]) == (5, 5, "finished")


PIPELINE = """
    import json, os, salvo
    def load(n): return len(os.listdir("input")) + n
    def fit(x): return x * 10
    with salvo.Executor("job.salvo") as pool:
        fitted = pool.submit(fit, pool.submit(load, 1))
    print(json.dumps(None if fitted.exception() else fitted.result()))
"""


def test_the_commands_work_on_such_a_job(project):
    assert project.run(PIPELINE) is None
    tasks = project.salvo("tasks", "job.salvo", "--csv")
    assert "load.1" in tasks and ",load(1)," in tasks and "fit.2" in tasks
    assert "FileNotFoundError" in project.salvo("status", "job.salvo")
    (project.folder / "input").mkdir()
    project.salvo("replay", "job.salvo")
    assert project.salvo("output", "job.salvo") == "1\n10\n"
    assert project.run(PIPELINE) == 10
    assert "load.1," in project.salvo("tasks", "job.salvo", "--csv")

    # A child that is not in the job while its parent is replayed does not run then, and is stale afterwards.
    project.run(PIPELINE.replace("x * 10", "x * 100"))
    project.write("input/a", "")
    project.salvo("replay", "job.salvo", "--force", "--name", "load.*")
    assert project.salvo("output", "job.salvo") == "2\n200\n"
    assert project.run(PIPELINE) == 20
    assert [stage["tasks"] for stage in project.status()["stages"]] == [1, 1]


def test_what_cannot_be_told_runs_again(tmp_path):
    def plugin():
        return importlib.import_module("os").urandom(8)

    def run():
        with next_run(tmp_path / "job") as pool:
            with pytest.warns(RuntimeWarning, match="uses import_module"):
                doubtful = pool.submit(plugin)
            return doubtful, pool.options(resume=False).submit(os.urandom, 8), pool.options(version="1").submit(plugin)

    assert [a.result() == b.result() for a, b in zip(run(), run())] == [False, False, True]


def test_a_warm_interpreter_keeps_no_old_module_and_a_new_package_counts(tmp_path, monkeypatch):
    site = tmp_path / "site-packages"
    (site / "lib-1.dist-info").mkdir(parents=True)
    (site / "lib.py").write_text("VALUE = 1")
    monkeypatch.syspath_prepend(site)
    monkeypatch.syspath_prepend(tmp_path)

    def read():
        import edited
        import lib

        return edited.VALUE, lib.VALUE

    def run(pool, value):
        (tmp_path / "edited.py").write_text(f"VALUE = {value}")
        return pool.submit(read)

    with next_run(tmp_path / "job", max_workers=1) as pool:
        futures = [run(pool, value) for value in (1, 2, 1)]
    assert [future.result() for future in futures] == [(1, 1), (2, 1), (1, 1)]
    (site / "lib-1.dist-info").rename(site / "lib-2.dist-info")
    (site / "lib.py").write_text("VALUE = 22")
    with next_run(tmp_path / "job") as pool:
        assert run(pool, 1).result() == (1, 22)


def test_a_damaged_result_or_blob_is_made_anew(tmp_path):
    def run():
        with next_run(tmp_path / "job") as pool:
            return pool.submit(lambda data: data[:3] * 2, b"abc" * 1000).result()

    assert run() == b"abcabc"
    for name in "output.pack", "blobs.pack":
        path = tmp_path / "job" / name
        path.write_bytes(path.read_bytes().replace(b"abcabc", b"abcabd"))
    assert run() == b"abcabc"


def test_a_notebook_resumes_with_its_cells_in_another_order(project):
    cells = ["import salvo, os", "K = 3", "def f(x): return x * K, os.urandom(8).hex()"]
    last = "import json\nwith salvo.Executor('job.salvo') as pool: print(json.dumps(list(pool.map(f, [1, 2]))))"

    def run(cells):
        script = f"from IPython import InteractiveShell\nfor c in {cells!r}: InteractiveShell.instance().run_cell(c, True).raise_error()"
        return project.run(script, IPYTHONDIR=str(project.folder / "ipython"))

    first = run([*cells, last])
    assert "return x * K" in run([*cells, last.replace("list(pool.map(f, [1, 2]))", "str(pool.submit(f, None).exception().__cause__)")])
    assert [value for value, _ in first] == [3, 6]
    assert run([*cells[::-1], "\n\n" + cells[2], last]) == first


def test_arrays_have_the_same_digest_in_each_run():
    script = """if True:
        import json, numpy as np
        from salvo._identity import Walk
        grid = np.arange(6.0).reshape(2, 3)
        values = [grid, grid.T, grid[:, ::2], grid.reshape(3, 2), grid.view("i8"), grid + 1, np.float32(1), np.random.default_rng(1)]
        walks = [Walk(value) for value in values]
        print(json.dumps([walk.complete and walk.digest.hex() for walk in walks]))"""
    env = {**os.environ, "PYTHONPATH": str(ROOT / "python")}
    first, second = (json.loads(subprocess.check_output([sys.executable, "-c", script], env=env | {"PYTHONHASHSEED": n})) for n in "12")
    assert first == second and all(first) and len(set(first)) == len(first)
