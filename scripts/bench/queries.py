"""Ranking, merging and comparing profiles, beside pprof and inferno."""

import itertools
import json
import subprocess
from collections.abc import Callable
from pathlib import Path

from formats import convert, describe, generate, random_stacks, write_folded
from harness import Bench, Goal, Peer, adds_up_to, tool

TOP, MERGE, DIFF, MANY = "stack-top", "merge", "stack-diff", "many streams"
STREAMS = 1_000
LINES_PER_STREAM = 300
# Ten times the streams may take this many times as long.
LINEAR = 12.5


def run(bench: Bench) -> None:
    for size, lines, repeats, depth in [
        ("small", 3_000, 0.5, 60),
        ("large", 130_000, 0.5, 60),
        ("million-stacks", 1_000_000, 0.0, 14),
    ]:
        if any(bench.wants(f"{job} {size}") for job in (TOP, MERGE, DIFF)):
            runs = [one_run(bench, size, side, lines, repeats, depth) for side in (0, 1)]
            beside_peers(bench, size, runs)
    if bench.wants(MANY):
        many_streams(bench)


def beside_peers(bench: Bench, size: str, runs: list[Path]) -> None:
    profiles = [convert(bench, path, f"{size}-{i}.pb.gz", "pprof") for i, path in enumerate(runs)]
    totals = [total_of(path) for path in runs]
    bench.compare(
        f"{TOP} {describe(profiles[0])}",
        [tool("stack-top", profiles[0], "--to", "json")],
        Peer(["pprof", "-top", profiles[0]]),
        Goal(5) if size != "small" else Goal(),
        self_weights_add_up_to(totals[0]),
    )
    bench.compare(
        f"{MERGE} {describe(profiles[0])} and another",
        [tool("stack-fold", *profiles, "--to", "pprof")],
        Peer(["pprof", "-proto", *profiles]),
        Goal(3) if size != "small" else Goal(),
        holds(sum(totals)),
    )
    bench.compare(
        f"{DIFF} {describe(runs[0])} and another",
        [tool("stack-diff", *runs, "--to", "folded")],
        Peer(["inferno-diff-folded", *runs]),
        Goal(2.5) if size != "small" else Goal(),
        adds_up_to(totals[1]),
    )


def one_run(bench: Bench, size: str, side: int, lines: int, repeats: float, depth: int) -> Path:
    """Every other line of one generated profile: two runs of a program share many stacks."""
    stacks = random_stacks(2 * bench.scale(lines), repeats, depth)
    half = itertools.islice(stacks, side, None, 2)
    return generate(bench, f"{size}-{side}.folded", write_folded, half)


def total_of(folded: Path) -> int:
    with folded.open("rb") as lines:
        return sum(int(line.rpartition(b" ")[2]) for line in lines)


def self_weights_add_up_to(total: int) -> Callable[[Path], bool]:
    return lambda output: bool(
        sum(row["self"] for row in json.loads(output.read_bytes())["rows"]) == total
    )


def holds(total: int) -> Callable[[Path], bool]:
    """A check that a profile in any format has this weight."""

    def check(output: Path) -> bool:
        report = subprocess.check_output(tool("stack-top", output, "--to", "json", "--top", "1"))
        return bool(json.loads(report)["total"] == total)

    return check


def many_streams(bench: Bench) -> None:
    """Each stream brings new stacks, so the sum grows all the way."""
    count = bench.scale(STREAMS)

    def make(folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        stacks = random_stacks(count * LINES_PER_STREAM, 0.5, 30)
        for number in range(count):
            text = "".join(
                f"{';'.join(stack)} 1\n" for stack, _ in itertools.islice(stacks, LINES_PER_STREAM)
            )
            subprocess.run(
                tool("stack-fold", "-o", folder / f"{number}.stk"), input=text.encode(), check=True
            )

    folder = bench.input("streams", make)
    streams = [folder / f"{number}.stk" for number in range(count)]
    bench.compare(
        f"{MANY} ({count:,}), beside a tenth of them",
        [tool("stack-fold", *streams, "--to", "stream")],
        Peer(tool("stack-fold", *streams[::10], "--to", "stream")),
        Goal(1 / LINEAR),
        holds(count * LINES_PER_STREAM),
    )
