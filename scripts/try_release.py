"""Tries a wheel and an archive as a user would: python try_release.py WHEEL ARCHIVE

The wheel goes into a new virtual environment, and the archive into a folder. Each must then give
every tool, and turn the demo trace into the same stacks directly and through a pipe.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

DEMO = Path(__file__).resolve().parent.parent / "fixtures" / "demo.etl"
PIPE = "etl-decode app.etl | stack-intern | stack-fold"


def expect(holds: bool, what: str) -> None:
    if not holds:
        sys.exit(f"try_release: {what}")


def try_tools(tools: Path, home: Path) -> None:
    def run(line: str) -> str:
        # Nothing else is on the path, so no other copy of a tool can answer.
        variables = {**os.environ, "PATH": str(tools)}
        return subprocess.check_output(line, shell=True, cwd=home, env=variables, encoding="utf-8")

    listed = run("stackpipe").split("Tools:\n")[1].split("\n\n")[0]
    for tool in (line.split()[0] for line in listed.splitlines() if line[2] != " "):
        expect(run(f"{tool} --version").startswith(tool), f"{tool} does not start")
    stacks = run("stack-fold app.etl -q")
    expect("Shop.Menu" in stacks, "the stacks lack a function of the demo")
    expect(run(PIPE) == stacks, "the pipe gives other stacks")
    run("stackpipe trace-report app.etl -o app.html")
    expect((home / "app.html").stat().st_size > 10_000, "the page is empty")
    notices = next(tools.parent.rglob("THIRD-PARTY-NOTICES.txt")).read_text(encoding="utf-8")
    expect("\nrayon " in notices, "the notices lack a crate")


def main() -> None:
    wheel, archive = (Path(path).resolve() for path in sys.argv[1:])
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        shutil.copy(DEMO, home / "app.etl")
        venv.create(home / "venv", with_pip=True)
        scripts = home / "venv" / ("Scripts" if os.name == "nt" else "bin")
        subprocess.check_call([scripts / "pip", "install", "--quiet", "--no-index", wheel])
        try_tools(scripts, home)
        shutil.unpack_archive(archive, home / "archive")
        try_tools(next((home / "archive").glob("*/bin")), home)
    sys.stdout.write(f"{wheel.name} and {archive.name} work\n")


if __name__ == "__main__":
    main()
