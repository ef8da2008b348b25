"""Times the tools beside their peers, and prints a Markdown table. Needs Linux or macOS.

It builds our release binaries, and takes the peers from PATH. An area is a module of this folder
with a function `run(bench)`. Generated inputs are kept in the work folder for the next run.
"""

import argparse
import importlib
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from harness import ROOT, TARGET, Bench, BenchError


def find_areas() -> dict[str, Callable[[Bench], None]]:
    names = sorted(path.stem for path in Path(__file__).parent.glob("[a-z]*.py"))
    modules = {name: importlib.import_module(name) for name in names}
    return {name: module.run for name, module in modules.items() if hasattr(module, "run")}


def main() -> int:
    areas = find_areas()
    parser = argparse.ArgumentParser(prog="python3 scripts/bench", description=__doc__)
    add = parser.add_argument
    add("traces", nargs="*", type=Path, metavar="TRACE", help="an .etl file to time as well")
    add("--only", action="append", choices=areas, help="run this area; may be repeated")
    add("--match", default="", metavar="TEXT", help="run the jobs whose name holds this")
    add("--quick", action="store_true", help="a tenth of the input, and fewer runs")
    add("--work", type=Path, metavar="FOLDER", help="the work folder (default: target/bench)")
    add("--no-build", action="store_true", help="use the release binaries as they are")
    flags = parser.parse_args()
    for trace in flags.traces:
        if not trace.is_file():
            parser.error(f"{trace} is not a file")
    try:
        if not flags.no_build:
            subprocess.check_call(["cargo", "build", "--release", "--bins", "--examples"], cwd=ROOT)
        # A child's peak memory starts at its parent's, so a small process starts the jobs.
        with ProcessPoolExecutor(1, get_context("spawn")) as launcher:
            work = flags.work or TARGET / "bench"
            bench = Bench(launcher, work, flags.traces, flags.quick, flags.match)
            for name in flags.only or areas:
                areas[name](bench)
    except (BenchError, OSError, subprocess.CalledProcessError) as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
