"""However a script ends, it leaves no process and no temporary job."""

import os
import signal
import subprocess

import pytest
from conftest import wait_until

import salvo
from salvo._link import find_program

BUSY = """
    import os, subprocess, time, salvo
    pool = salvo.Executor(max_workers=1)
    futures = [pool.submit(subprocess.call, "touch began; sleep 600", shell=True) for _ in range(5)]
"""


def assert_gone(project):
    wait_until(lambda: not project.processes())
    assert os.listdir(project.folder / "tmp") == []


@pytest.mark.parametrize(
    ("rest", "sent"),
    [
        ("with pool: time.sleep(600)", signal.SIGINT),
        ("with pool: print(flush=True)", signal.SIGINT),
        ("time.sleep(600)", signal.SIGINT),
        ("time.sleep(600)", signal.SIGKILL),  # Jupyter restarts a busy kernel so.
    ],
)
def test_a_signal_to_the_group_of_the_script(project, rest, sent):
    script = project.start(BUSY + "    " + rest)
    wait_until((project.folder / "began").exists)
    os.killpg(script.pid, sent)
    _, stderr = script.communicate(timeout=60)
    assert script.returncode == -sent
    assert "salvo:" not in stderr
    assert_gone(project)


def test_a_child_that_the_script_has_forked_does_not_keep_the_job(project):
    script = project.start(BUSY + "    print(os.fork() or time.sleep(600), flush=True)\n    time.sleep(600)")
    child = int(script.stdout.readline())
    wait_until((project.folder / "began").exists)
    script.kill()
    wait_until(lambda: project.processes() == [child])
    os.kill(child, signal.SIGKILL)
    script.communicate()
    assert_gone(project)


@pytest.mark.parametrize("rest", ["with pool: 1 / 0", "1 / 0"])
def test_an_exception_lets_the_calls_end(project, rest):
    script = project.start(f"import salvo\npool = salvo.Executor()\npool.shell('sleep 0.1; touch ended')\n{rest}")
    assert "ZeroDivisionError" in script.communicate(timeout=60)[1]
    assert (project.folder / "ended").exists()
    assert_gone(project)


@pytest.mark.parametrize("killed", [False, True])
def test_the_end_of_the_job_breaks_the_executor(killed):
    with salvo.Executor() as pool:
        future = pool.shell("sleep 600")
        wait_until(future.running)
        if killed:
            pool._link._process.kill()
        else:
            subprocess.run([find_program(), "cancel", pool.directory], check=True)
        with pytest.raises(salvo.JobError, match="status -9" if killed else "cancelled"):
            future.result()
        with pytest.raises(salvo.JobError):
            pool.submit(abs, 1)
    assert not pool.directory.exists()


def test_a_directory_that_others_can_write_is_refused(tmp_path):
    job = tmp_path / "job"
    salvo.Executor(job).shutdown()
    assert job.stat().st_mode & 0o077 == 0
    for mode, file_mode in (0o770, 0o600), (0o1777, 0o600), (0o755, 0o646):
        job.chmod(mode)
        (job / "output.pack").chmod(file_mode)
        with pytest.raises(salvo.JobError, match="other users can write"):
            salvo.Executor(job)


def test_other_jobs_and_wrong_flags_are_refused(project):
    project.write("tasks.txt", "true")
    project.salvo("run", "tasks.txt")
    with pytest.raises(salvo.JobError, match="no script has made"):
        salvo.Executor(project.folder / "tasks.txt.salvo")
    for flag, message in ("--output-limit=1M", "not for a job"), ("--protocol=0", "one release"), ("--nope", "unknown flag"):
        with pytest.raises(salvo.JobError, match=message):
            salvo.Executor(flags=[flag])


def test_a_module_that_starts_an_executor_is_not_imported_without_end(pool, tmp_path, monkeypatch):
    (tmp_path / "unguarded.py").write_text("import salvo\nsalvo.Executor()")
    monkeypatch.syspath_prepend(tmp_path)

    def use():
        import unguarded

        return unguarded

    assert "importing unguarded starts an Executor" in str(pool.submit(use).exception())
