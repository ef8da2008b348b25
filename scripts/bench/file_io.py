"""File and network I/O, and events to read, beside the CPU view of as many samples."""

import itertools

from harness import Bench, Goal, Peer, adds_up_to, tool

TWICE_THE_CPU_VIEW = Goal(1 / 2)
FILE_READS = ("--event", "FileIO/Read", "--where", "IoSize>=4096", "--fields", "FileName,IoSize")


def run(bench: Bench) -> None:
    count = bench.scale(2_000_000)
    load = ("--samples", count, "--depth", 20)
    jobs: list[tuple[str, str, tuple[str, ...]]] = [
        ("file-io", "--view file-io", ("stack-fold", "--view", "file-io")),
        ("network", "--view network", ("stack-fold", "--view", "network", "--value", "count")),
        (
            "file-io",
            "--by process,file",
            ("stack-top", "--view", "file-io", "--by", "process,file"),
        ),
        ("file-io", "a slow start", ("trace-report", "--process", "server")),
        ("file-io", "--where and --fields as csv", ("etl-decode", *FILE_READS, "--to", "csv")),
        ("file-io", "--where and --fields as text", ("etl-decode", *FILE_READS, "--to", "text")),
        ("network", "events as text", ("etl-decode", "--to", "text")),
    ]
    # `same` repeats stacks as the CPU trace does; with `distinct`, each operation is a row.
    for (kind, name, words), stacks in itertools.product(jobs, ["same", "distinct"]):
        job = f"{name}, {count:,} operations, {stacks} stacks"
        if not bench.wants(job):
            continue
        flags = ["--network"] if kind == "network" else []
        flags += ["--same-stacks"] if stacks == "same" else []
        ours = [tool(*words, bench.generate(f"{kind}-{stacks}.etl", "file_trace", *load, *flags))]
        cpu_view = Peer(tool("stack-fold", bench.generate("as-many.etl", "cpu_trace", *load)))
        if words[0] == "stack-fold":
            bench.compare(job, ours, cpu_view, TWICE_THE_CPU_VIEW, adds_up_to(count))
        else:
            # Hundreds of megabytes of text would time the disk.
            bench.compare(job, [*ours, ["wc", "-c"]], cpu_view, TWICE_THE_CPU_VIEW)
