"""The whole report of `cswitch-stats`, beside snail's reader merely counting the records."""

import json
import subprocess
from pathlib import Path

from harness import Bench, Cost, Goal, Peer, adds_up_to, tool

# snail's count over md5sum's time, as measured on a 976 MB trace.
COUNT_OVER_MD5SUM = 0.24
# What ten times the switches may add to the peak: the noise of the allocator.
SPARE_MIB = 4


def run(bench: Bench) -> None:
    for trace in bench.traces:
        command = tool("cswitch-stats", "--to", "json", trace)
        switches = json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))[
            "switches"
        ]
        if switches:
            report(bench, trace, switches, Goal(speedup=1))
    goal = Goal()
    for switches in (500_000, 5_000_000):
        scaled = bench.scale(switches)
        trace = bench.generate(f"switches-{switches}.etl", "switch_trace", "--switches", scaled)
        if cost := report(bench, trace, scaled, goal):
            goal = Goal(mib=cost.mib + SPARE_MIB)
    views(bench)


def report(bench: Bench, trace: Path, switches: int, goal: Goal) -> Cost | None:
    return bench.compare(
        f"cswitch-stats {trace.name} ({trace.stat().st_size / 1e6:.0f} MB, {switches:,} switches)",
        [tool("cswitch-stats", "--reasons", trace)],
        Peer(["snail-count", trace], (trace, COUNT_OVER_MD5SUM)),
        goal,
        lambda output: f"Switches: {switches:,}\n" in output.read_text(encoding="utf-8"),
    )


def views(bench: Bench) -> None:
    switches = bench.scale(500_000)
    trace = bench.generate("switch-stacks.etl", "switch_trace", "--switches", switches, "--stacks")
    figures = json.loads(subprocess.check_output(tool("cswitch-stats", "--to", "json", trace)))
    threads = figures["threads"]
    for view, total in [
        ("wakers", sum(thread["waiting_ns"] for thread in threads)),
        ("thread-time", figures["duration_ns"] * len(threads)),
        (f"critical-path:{threads[0]['tid']}", figures["duration_ns"]),
    ]:
        job = f"stack-fold --view {view}, {switches:,} switches with stacks"
        ours = [tool("stack-fold", "--view", view, trace)]
        bench.compare(job, ours, None, Goal(), adds_up_to(total))
