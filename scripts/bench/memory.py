"""`vm-track` on calls at random addresses, which is the worst case for the caches."""

import json
import math
import subprocess
from pathlib import Path

from harness import Bench, Cost, Goal, tool

CALLS_PER_RANGE = 10


def run(bench: Bench) -> None:
    large = bench.scale(10_000_000)
    small = large // 2
    cost = track(bench, small, Goal())
    goal = Goal()
    if cost:
        n_log_n = cost.seconds * large * math.log(large) / (small * math.log(small))
        goal = Goal(seconds=n_log_n)
    track(bench, large, goal)


def track(bench: Bench, calls: int, goal: Goal) -> Cost | None:
    ranges = calls // CALLS_PER_RANGE
    job = f"vm-track, {calls:,} calls on {ranges:,} live ranges"
    if not bench.wants(job):
        return None
    answer = bench.work / f"memory-{calls}.txt"

    def make(path: Path) -> None:
        flags = ("--calls", str(calls), "--blocks", str(ranges))
        answer.write_bytes(subprocess.check_output(tool("examples/memory_trace", path, *flags)))

    def check(output: Path) -> bool:
        processes = json.loads(output.read_bytes())["processes"]
        live: int = sum(process["live_committed_bytes"] for process in processes)
        return live == int(answer.read_text())

    trace = bench.input(f"memory-{calls}.etl", make)
    return bench.compare(job, [tool("vm-track", trace, "--to", "json")], None, goal, check)
