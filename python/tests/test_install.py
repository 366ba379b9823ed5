"""pip installs the package with a working salvo command, from a wheel or from the repository's URL."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import cloudpickle
import pytest
from conftest import ROOT


def run(*command, **options):
    done = subprocess.run(command, text=True, capture_output=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_pip_install(tmp_path, source):
    if source == "wheel":
        wanted = tmp_path / run(sys.executable, ROOT / "python/build_wheel.py", cwd=tmp_path).strip()
    else:
        # The repository is made of the files as they are now, committed or not.
        git = "git", f"--git-dir={tmp_path}/salvo.git", "-c", "user.name=test", "-c", "user.email=test@localhost"
        run(*git, "init", "--bare")
        run(*git, f"--work-tree={ROOT}", "add", "--all", cwd=ROOT)
        run(*git, f"--work-tree={ROOT}", "commit", "--message=test", cwd=ROOT)
        wanted = f"git+file://{tmp_path}/salvo.git"
    venv = tmp_path / "an environment"
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    run(sys.executable, "-m", "pip", "--python", venv / "bin/python", "install", "--no-index", "--no-deps", "--no-cache-dir", wanted)
    shutil.copytree(Path(cloudpickle.__file__).parent, next(venv.glob("lib/*/site-packages")) / "cloudpickle")

    bare = {"cwd": tmp_path, "env": {"PATH": os.defpath}}
    script = "import salvo\nwith salvo.Executor('job') as pool: print(pool.submit(abs, pool.submit(lambda: -42)).result())"
    assert run(venv / "bin/python", "-c", script, **bare) == "42\n"
    assert run(venv / "bin/salvo", "output", "job", **bare) == "-42\n42\n"
