"""Builds the wheel in target/dist, and from it an archive that adds man pages, completions and docs.

For another platform, set CARGO_BUILD_TARGET and cargo's variable for the runner of that target.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from notices import NOTICES, ROOT, output, target

DIST = ROOT / "target" / "dist"
# What `--generate` can write, and where each goes.
GENERATED = {
    "man": "man/{}.1",
    "bash": "completions/{}.bash",
    "zsh": "completions/_{}",
    "fish": "completions/{}.fish",
    "powershell": "completions/{}.ps1",
}
COPIED = ["README.md", "CHANGELOG.md", "LICENSE-MIT", "LICENSE-APACHE", NOTICES.name]


def build_wheel(folder: Path) -> Path:
    # Without this flag, a wheel for Linux does not say which C library it needs.
    flags = f"--compatibility pypi {os.environ.get('MATURIN_PEP517_ARGS', '')}"
    command = [sys.executable, "-m", "pip", "wheel", "--quiet", "--wheel-dir", str(folder), "."]
    subprocess.check_call(command, cwd=ROOT, env={**os.environ, "MATURIN_PEP517_ARGS": flags})
    return next(folder.glob("*.whl"))


def unpack_tools(wheel: Path, folder: Path) -> None:
    folder.mkdir(parents=True)
    with zipfile.ZipFile(wheel) as archive:
        for name in archive.namelist():
            if ".data/scripts/" in name:
                tool = folder / Path(name).name
                tool.write_bytes(archive.read(name))
                tool.chmod(0o755)


def add_generated(tool: Path, folder: Path) -> None:
    runner = os.environ.get(f"CARGO_TARGET_{target().upper().replace('-', '_')}_RUNNER", "")
    for kind, place in GENERATED.items():
        file = folder / place.format(tool.stem)
        file.parent.mkdir(exist_ok=True)
        text = output(*runner.split(), tool, "--generate", kind)
        file.write_text(text, encoding="utf-8", newline="\n")


def build_archive(wheel: Path, staging: Path) -> Path:
    version = wheel.name.split("-")[1]
    folder = staging / f"stackpipe-{version}-{target()}"
    unpack_tools(wheel, folder / "bin")
    for tool in (folder / "bin").iterdir():
        add_generated(tool, folder)
    for file in COPIED:
        shutil.copy(ROOT / file, folder)
    for part in ["docs", "proto"]:
        shutil.copytree(ROOT / part, folder / part)
    kind = "zip" if "windows" in target() else "gztar"
    return Path(shutil.make_archive(str(folder), kind, staging, folder.name))


def main() -> None:
    DIST.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as staging:
        wheel = build_wheel(Path(staging))
        for file in [wheel, build_archive(wheel, Path(staging))]:
            sys.stdout.write(f"{shutil.copy(file, DIST)}\n")


if __name__ == "__main__":
    main()
