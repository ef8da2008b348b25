"""`hwc-frames` on 64 cores at 50 ms: time linear in the input, and CSV in flat memory."""

from pathlib import Path

from harness import Bench, Command, Cost, Goal, Peer, tool

CPUS = 64
SLICES_PER_SECOND = 20
# The long run is four times the short one. This much is allowed for the noise of timing.
SLACK = 1.15


def run(bench: Bench) -> None:
    hour = bench.scale(3600)
    for with_pcm in (False, True):
        short = frames(bench, hour // 4, with_pcm, Goal())
        goal = Goal(seconds=4 * short.seconds * SLACK, mib=short.mib * SLACK) if short else Goal()
        frames(bench, hour, with_pcm, goal)
    read_pcm(bench, hour // 4)


def read_pcm(bench: Bench, seconds: int) -> None:
    job = "read and sum a PCM file"
    if bench.wants(job):
        flags = ("--seconds", seconds, "--cpus", CPUS, "--pcm")
        pcm = bench.generate(f"counters-{seconds}.csv", "counter_trace", *flags)
        job += f" ({pcm.stat().st_size / 1e6:.0f} MB)"
        ours = [tool("hwc-frames", "--counters", pcm)]
        bench.compare(job, ours, Peer(["md5sum", pcm]), Goal())


def frames(bench: Bench, seconds: int, with_pcm: bool, goal: Goal) -> Cost | None:
    source = "a PCM file" if with_pcm else "switches"
    job = f"hwc-frames --to csv, {seconds:,} s on {CPUS} cores, counters from {source}"
    if not bench.wants(job):
        return None
    flags: list[str | int] = ["--seconds", seconds, "--cpus", CPUS]
    inputs: list[str | Path] = [bench.generate(f"counters-{seconds}.etl", "counter_trace", *flags)]
    if with_pcm:
        pcm = bench.generate(f"counters-{seconds}.csv", "counter_trace", *flags, "--pcm")
        inputs += ["--counters", pcm]

    def check(output: Path) -> bool:
        """Two threads run in a frame, and each has a row for its time and for each counter."""
        rows = seconds * SLICES_PER_SECOND * CPUS * 2 * (6 if with_pcm else 4)
        return abs(int(output.read_text()) - rows) < rows / 100

    # Gigabytes of CSV would time the disk.
    pipe: list[Command] = [tool("hwc-frames", *inputs, "--to", "csv"), ["wc", "-l"]]
    return bench.compare(job, pipe, None, goal, check)
