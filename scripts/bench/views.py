"""Every view that has data in the given traces, and every report at ten times the threads."""

import json
import subprocess
from pathlib import Path

from harness import Bench, Goal, tool

# The views that take an argument are timed with this one, or elsewhere.
ARGUMENTS = {"event": "event:Sample", "critical-path": None, "pmc": None}
REPORTS = [
    "stack-fold --view thread-time",
    "stack-fold --group-by thread --to svg",
    "stack-fold --timeline --to speedscope",
    "stack-top --by thread --every 10ms",
    "stack-top --by process,thread,function",
    "stack-top --view blocked",
    "stack-top --tree",
    "cswitch-stats --reasons --to json",
    "hwc-frames --to csv",
    "etl-decode --info -v",
]


def run(bench: Bench) -> None:
    for trace in bench.traces:
        for view in views_of(trace):
            direct = [tool("stack-fold", "--view", view, trace)]
            piped = [
                tool("etl-decode", trace),
                tool("stack-intern", "--view", view),
                tool("stack-fold"),
            ]
            bench.compare(f"--view {view} of {trace.name}, direct", direct, None, Goal())
            bench.compare(f"--view {view} of {trace.name}, piped", piped, None, Goal())
    for line in REPORTS:
        name, *flags = line.split()
        for threads in (bench.scale(10_000), bench.scale(100_000)):
            job = f"{line}, {threads:,} threads on 256 CPUs"
            if bench.wants(job):
                bench.compare(job, [tool(name, *flags, crowded(bench, threads))], None, Goal())


def views_of(trace: Path) -> list[str]:
    command = tool("etl-decode", "--info", "--to", "json", trace)
    views = json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))["views"]
    names = [ARGUMENTS.get(view["name"], view["name"]) for view in views if view["has_data"]]
    return [name for name in names if name]


def crowded(bench: Bench, threads: int) -> Path:
    """Samples, stacks and switches all grow with the threads."""
    size = ("--threads", threads, "--stacks", threads, "--samples", 3 * threads)
    shape = ("--cpus", 256, "--switches", 1, "--depth", 10, "--seed", 11)
    return bench.generate(f"threads-{threads}.etl", "cpu_trace", *size, *shape)
