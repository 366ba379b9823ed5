"""The tests run the real program: bin/salvo of this checkout, or SALVO_PROGRAM."""

import json
import os
import signal
import subprocess
import sys
import textwrap
import time
import uuid
from pathlib import Path

import cloudpickle
import pytest

import salvo
from salvo._link import find_program, finished

ROOT = Path(__file__).absolute().parents[2]

# A shell starts a background job with SIGINT ignored, and the tests' scripts would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def wait_until(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)


def next_run(directory, **options):
    """Returns an Executor as a later run of the script would have it."""
    finished.clear()
    return salvo.Executor(directory, **options)


class Project:
    """A folder with a user's scripts. All processes that they start bear its mark."""

    def __init__(self, folder):
        self.folder, self.mark, self.runs = folder, uuid.uuid4().hex, 0
        (folder / "tmp").mkdir()
        self.env = {**os.environ, "PYTHONPATH": str(ROOT / "python"), "TMPDIR": str(folder / "tmp"), "TEST_MARK": self.mark}

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(textwrap.dedent(text))

    def start(self, script, **env):
        """Gives each run another file name, other line numbers and another hash seed."""
        self.runs += 1
        name = f"run{self.runs}.py"
        self.write(name, "\n" * self.runs + textwrap.dedent(script))
        env = {**self.env, "PYTHONHASHSEED": str(self.runs), **env}
        pipe = subprocess.PIPE
        return subprocess.Popen(
            [sys.executable, name], cwd=self.folder, env=env, text=True, stdout=pipe, stderr=pipe, start_new_session=True
        )

    def run(self, script, **env):
        """Returns the JSON that a script prints."""
        process = self.start(script, **env)
        out, self.stderr = process.communicate(timeout=60)
        assert process.returncode == 0, self.stderr
        return json.loads(out)

    def salvo(self, *args, code=0):
        done = subprocess.run([find_program(), *args], cwd=self.folder, env=self.env, text=True, capture_output=True, timeout=60)
        assert done.returncode == code, done.stderr
        return done.stdout

    def status(self):
        return json.loads(self.salvo("status", "job.salvo", "--json"))

    def processes(self):
        found = []
        for environ in Path("/proc").glob("[0-9]*/environ"):
            try:
                if self.mark.encode() in environ.read_bytes():
                    found.append(int(environ.parent.name))
            except OSError:
                continue
        return found


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    yield project
    for pid in project.processes():
        os.kill(pid, 9)


@pytest.fixture(autouse=True)
def by_value(request):
    """The tests' own functions travel as those of a script do."""
    cloudpickle.register_pickle_by_value(request.module)


@pytest.fixture(scope="session")
def pool():
    with salvo.Executor(max_workers=2) as pool:
        yield pool
