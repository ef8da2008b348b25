"""From generated ETL files to CPU stacks, beside snail (github.com/albertziegenhagel/snail-server)."""

import json
import subprocess
from pathlib import Path

from harness import Bench, Goal, Peer, adds_up_to, tool

DIRECT, PIPED, MEMORY = "stack-fold", "three-tool pipe", "memory with the same stacks"
SPEEDUP = 2
LARGE_TRACE_MIB = 160
# Memory may grow by this much for the stack records of each further sample.
BYTES_PER_SAMPLE = 8


def run(bench: Bench) -> None:
    keys = ("--keys", "4096", "--compress")
    for name, samples, stacks, flags, goal in [
        ("small.etl", 50_000, 5_000, keys, Goal(SPEEDUP)),
        ("large.etl", 3_000_000, 50_000, (), Goal(SPEEDUP, LARGE_TRACE_MIB)),
        ("million-stacks.etl", 2_000_000, 1_000_000, (), Goal(SPEEDUP)),
        ("million-stacks-compressed.etl", 2_000_000, 1_000_000, ("--compress",), Goal(SPEEDUP)),
    ]:
        if is_wanted(bench, name):
            trace = generate(bench, name, samples, stacks, *flags)
            direct_and_piped(bench, name, trace, bench.scale(samples), goal)
    if bench.wants(MEMORY):
        ten_times_the_events(bench)


def is_wanted(bench: Bench, name: str) -> bool:
    return bench.wants(f"{DIRECT} {name}") or bench.wants(f"{PIPED} {name}")


def generate(bench: Bench, name: str, samples: int, stacks: int, *flags: str) -> Path:
    size = ("--samples", bench.scale(samples), "--stacks", bench.scale(stacks))
    return bench.generate(name, "cpu_trace", *size, *flags)


def samples_in(trace: Path) -> int:
    """The samples that are not idle, as the summary counts them."""
    command = tool("etl-decode", "--info", "--to", "json", trace)
    info = json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))
    return sum(process["samples"] for process in info["processes"])


def snail(trace: Path) -> Peer:
    # Its time over md5sum's, as measured on a 5 MB compressed trace and on a 941 MB plain one.
    ratio = 7.1 if trace.stat().st_size < 16 << 20 else 0.63
    return Peer(["snail-tool-analysis", "--no-progress", trace], (trace, ratio))


def direct_and_piped(bench: Bench, name: str, trace: Path, samples: int, goal: Goal) -> None:
    what = f"{name} ({trace.stat().st_size / 1e6:.1f} MB, {samples:,} samples)"
    direct = [tool("stack-fold", trace)]
    piped = [tool("etl-decode", trace), tool("stack-intern"), tool("stack-fold")]
    bench.compare(f"{DIRECT} {what}", direct, snail(trace), goal, adds_up_to(samples))
    bench.compare(f"{PIPED} {what}", piped, snail(trace), Goal(1), adds_up_to(samples))


def ten_times_the_events(bench: Bench) -> None:
    goal = Goal()
    for name, samples in [("tenth.etl", 300_000), ("large.etl", 3_000_000)]:
        trace, expected = generate(bench, name, samples, 50_000), bench.scale(samples)
        cost = bench.compare(
            f"{MEMORY} ({expected:,} samples)",
            [tool("stack-fold", trace)],
            None,
            goal,
            adds_up_to(expected),
        )
        if cost:
            goal = Goal(mib=cost.mib + 9 * expected * BYTES_PER_SAMPLE / 2**20)
