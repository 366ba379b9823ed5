"""What decides the result of a line of shell, as far as the line tells."""

from __future__ import annotations

import functools
import hashlib
import os
import re
import shutil
import stat
from collections.abc import Mapping

_WORD = re.compile(r"""'([^']*)'|"([^"]*)"|(>+\s*)?([^\s'"|&;<>()]+)""")
_VARIABLE = re.compile(r"\$\{?(\w+)")
_SCRIPTS = ".py", ".sh", ".bash", ".R", ".r", ".jl", ".pl", ".rb", ".m", ".awk", ".lua", ".js", ".jar"


def lasting(name: str) -> bool:
    """Tells whether a variable should be the same in each run."""
    return name not in ("TMPDIR", "HOSTNAME", "PWD") and not name.endswith(("JOB_ID", "JOBID")) and not name.startswith("SALVO_")


@functools.lru_cache(256)
def _content(path: str, stamp: tuple[int, int, int]) -> bytes:
    content = hashlib.sha256()
    with open(path, "rb") as file:
        while piece := file.read(1 << 20):
            content.update(piece)
    return content.digest()


def _program(path: str) -> bytes:
    try:
        status = os.stat(path)
        if stat.S_ISREG(status.st_mode) and (status.st_mode & 0o111 or path.endswith(_SCRIPTS)):
            return _content(path, (status.st_ctime_ns, status.st_size, status.st_ino))
    except OSError:
        pass
    return b""


def variables(command: str) -> list[str]:
    return _VARIABLE.findall(command)


def paths(command: str, folder: str, environment: Mapping[str, str]) -> list[str]:
    """Returns the file that each word of a line would be, but for those that it redirects to."""
    found = []
    for match in _WORD.finditer(command):
        word = match[1] or match[2] or match[4]
        if word and not match[3]:
            word = os.path.expanduser(_VARIABLE.sub(lambda name: environment.get(name[1], ""), word).replace("}", ""))
            starts_command = command[: match.start()].rstrip()[-1:] in "|&;(\n"
            on_path = shutil.which(word, path=environment.get("PATH")) if starts_command and "/" not in word else None
            found.append(on_path or os.path.join(folder, word))
    return found


def facts(command: str, folder: str, environment: Mapping[str, str]) -> list[object]:
    """Returns the line, the variables that it names, and the contents of the programs and scripts that it names."""
    values = [environment.get(name) for name in variables(command) if lasting(name)]
    return [command, values, *map(_program, paths(command, folder, environment))]
