"""The build backend (PEP 517): a wheel holds the package, and the salvo command, which Go compiles.

It needs nothing from an index, so a build works on a login node that reaches none. GOARCH chooses the architecture.
"""

from __future__ import annotations

import base64
import hashlib
import io
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
import zipfile
from pathlib import Path

_ROOT = Path(__file__).absolute().parent.parent
_MACHINES = {"amd64": "x86_64", "arm64": "aarch64", "ppc64le": "ppc64le"}
_METADATA = """\
Metadata-Version: 2.1
Name: salvo
Version: {version}
Summary: A resumable concurrent.futures.Executor for compute clusters, and the salvo command
License: MIT
Requires-Python: >=3.9
Requires-Dist: cloudpickle>=2.1
"""


def _go(*args: str) -> str:
    if shutil.which("go") is None:
        raise SystemExit("building Salvo needs Go on PATH: install that, or install a wheel of Salvo")
    environment = {**os.environ, "CGO_ENABLED": "0", "GOOS": "linux"}
    return subprocess.run(["go", *args], cwd=_ROOT, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout


def _compile() -> tuple[bytes, str]:
    """Returns the program, and its version as Python writes versions."""
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "salvo")
        _go("build", "-trimpath", "-ldflags=-s -w", "-o", str(program), "./cmd/salvo")
        found = re.search(r"\tmod\tsalvo\tv(\d+\.\d+\.\d+)(\S*)", _go("version", "-m", str(program)))
        content = program.read_bytes()
    if (_ROOT / "PKG-INFO").exists():
        return content, (_ROOT / "PKG-INFO").read_text().split("\nVersion: ")[1].split()[0]
    release, rest = found.groups() if found else ("0.0.0", "devel")
    return content, release + ("+" + ".".join(re.findall(r"[a-z0-9]+", rest.lower())) if rest else "")


def _licences() -> dict[str, Path]:
    """Returns Salvo's licence, and those of Go and of each module that is linked in."""
    found = {"LICENSE": _ROOT / "LICENSE"}
    linked = _go("list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}", "./cmd/salvo")
    for line in [*sorted(set(linked.splitlines()) - {""}), "go " + _go("env", "GOROOT").strip()]:
        module, folder = line.split(" ", 1)
        for file in Path(folder).glob("[LCNP]*" if module == "go" else "**/[LCNP]*"):
            if file.is_file() and re.match("LICEN[CS]E|COPYING|NOTICE|PATENTS", file.name):
                found[f"{module}/{file.relative_to(folder)}"] = file
    return found


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: str | None = None) -> str:
    program, version = _compile()
    machine, name = _MACHINES[_go("env", "GOARCH").strip()], f"salvo-{version}"
    # The program is static, so it runs whatever the C library is.
    platforms = [f"manylinux2014_{machine}", f"musllinux_1_1_{machine}"]
    tags = "".join(f"Tag: py3-none-{platform}\n" for platform in platforms)
    files = {f"salvo/{file.name}": file.read_bytes() for file in sorted((_ROOT / "python/salvo").glob("*")) if file.is_file()}
    files[f"{name}.data/scripts/salvo"] = program
    files |= {f"{name}.dist-info/licenses/{path}": file.read_bytes() for path, file in _licences().items()}
    files[f"{name}.dist-info/METADATA"] = _METADATA.format(version=version).encode()
    files[f"{name}.dist-info/WHEEL"] = f"Wheel-Version: 1.0\nGenerator: salvo\nRoot-Is-Purelib: false\n{tags}".encode()
    record = f"{name}.dist-info/RECORD"
    sums = {path: base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode() for path, data in files.items()}
    files[record] = "".join([*(f"{path},sha256={sums[path]},{len(files[path])}\n" for path in sums), f"{record},,\n"]).encode()

    wheel = Path(wheel_directory, f"{name}-py3-none-{'.'.join(platforms)}.whl")
    wheel.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(wheel, "w") as archive:
        for path, data in files.items():
            entry = zipfile.ZipInfo(path)
            entry.external_attr = (0o100755 if data is program else 0o100644) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED, 1)
    return wheel.name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    _, version = _compile()
    name, metadata = f"salvo-{version}", _METADATA.format(version=version).encode()
    tracked = subprocess.run(["git", "ls-files", "-z"], cwd=_ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout
    with tarfile.open(Path(sdist_directory, f"{name}.tar.gz"), "w:gz") as archive:
        for path in tracked.split("\0")[:-1]:
            archive.add(_ROOT / path, f"{name}/{path}")
        entry = tarfile.TarInfo(f"{name}/PKG-INFO")
        entry.size = len(metadata)
        archive.addfile(entry, io.BytesIO(metadata))
    return f"{name}.tar.gz"


if __name__ == "__main__":
    print(Path("dist", build_wheel("dist")))
