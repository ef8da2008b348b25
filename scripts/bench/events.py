"""xperf text in and out, events as rows, and traces of unusual shapes and sizes."""

import subprocess

from harness import Bench, Command, Goal, Peer, adds_up_to, tool

JSONL_BYTES_PER_SECOND = 300e6
TEN_GIGABYTES = "ten gigabytes"


def run(bench: Bench) -> None:
    for size, samples in [("small", 2_000), ("large", 200_000)]:
        read_dump(bench, size, bench.scale(samples))
        write_events(bench, size, bench.scale(5 * samples))
    for shape, samples, flags in [
        ("256 CPUs and 100,000 threads", 1_000_000, ("--cpus", "256", "--threads", "100000")),
        ("stacks of 180 frames", 300_000, ("--depth", "180")),
    ]:
        if bench.wants(shape):
            fold(bench, shape, bench.scale(samples), Goal(), "--seed", "7", *flags)
    if bench.asks_for(TEN_GIGABYTES):
        fold(bench, TEN_GIGABYTES, bench.scale(39_000_000), Goal(mib=1024), "--stacks", "200000")


def read_dump(bench: Bench, size: str, samples: int) -> None:
    job = f"read xperf-csv: {size}"
    if bench.wants(job):
        flags = ("--samples", samples, "--stacks", samples // 10, "--xperf")
        dump = bench.generate(f"{size}.xperf.csv", "cpu_trace", *flags)
        job += f" ({dump.stat().st_size / 1e6:.1f} MB)"
        ours = [tool("stack-fold", dump)]
        bench.compare(job, ours, Peer(["md5sum", dump]), Goal(1 / 2), adds_up_to(samples))


def write_events(bench: Bench, size: str, samples: int) -> None:
    for name in ["jsonl", "csv", "parquet", "xperf-csv", "trace-json", "firefox"]:
        job = f"write events as {name}: {size}"
        if not bench.wants(job):
            continue
        flags = ("--samples", samples, "--switches", 1, "--depth", 8)
        command = tool("etl-decode", bench.generate(f"events-{size}.etl", "cpu_trace", *flags))
        command = [*command, "--to", name]
        written = bytes_written(command)
        is_judged = (name, size) == ("jsonl", "large")
        goal = Goal(seconds=written / JSONL_BYTES_PER_SECOND if is_judged else None)
        # Gigabytes of text would time the disk.
        bench.compare(
            f"{job} ({written / 1e6:.1f} MB written)", [command, ["wc", "-c"]], None, goal
        )


def bytes_written(command: Command) -> int:
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as writer:
        return int(subprocess.check_output(["wc", "-c"], stdin=writer.stdout))


def fold(bench: Bench, shape: str, samples: int, goal: Goal, *flags: str) -> None:
    name = "-".join(shape.replace(",", "").lower().split()) + ".etl"
    trace = bench.generate(name, "cpu_trace", "--samples", samples, *flags)
    job = f"{shape} ({trace.stat().st_size / 1e6:,.0f} MB, {samples:,} samples)"
    piped = [tool("etl-decode", trace), tool("stack-intern"), tool("stack-fold")]
    bench.compare(
        f"stack-fold, {job}", [tool("stack-fold", trace)], None, goal, adds_up_to(samples)
    )
    bench.compare(f"three-tool pipe, {job}", piped, None, goal, adds_up_to(samples))
