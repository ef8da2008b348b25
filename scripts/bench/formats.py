"""Every reader and writer of profiles: beside inferno for flame graphs, else beside md5sum."""

import functools
import random
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TextIO

from harness import Bench, Goal, Peer, adds_up_to, tool

Stack = tuple[str, ...]
Writer = Callable[[TextIO, Iterator[tuple[Stack, int]]], None]

WRITTEN = ["folded", "svg", "pprof", "speedscope", "kc", "wt", "profiler-tab", "csv", "jsonl"]
WRITTEN += ["firefox", "parquet", "perfview"]
READ_BACK = ["folded", "pprof", "speedscope", "kc", "wt", "profiler-tab", "csv"]


def run(bench: Bench) -> None:
    for size, lines, repeats, depth in [
        ("small", 3_000, 0.5, 60),
        ("large", 130_000, 0.5, 60),
        ("million-stacks", 1_000_000, 0.0, 14),
    ]:
        stacks = functools.partial(random_stacks, bench.scale(lines), repeats, depth)
        folded = generate(bench, f"{size}.folded", write_folded, stacks())
        total = sum(weight for _, weight in stacks())
        flame_graph(bench, folded)
        for name in WRITTEN:
            command = tool("stack-fold", folded, "--to", name)
            bench.compare(f"write {name} from {describe(folded)}", [command], None, Goal())
        for name in READ_BACK:
            path = folded if name == "folded" else convert(bench, folded, f"{size}.{name}", name)
            read(bench, name, path, total)
        read(bench, "wpa-csv", generate(bench, f"{size}.wpa.csv", write_wpa, stacks()), total)
        if size != "million-stacks":
            read(bench, "kc", generate(bench, f"{size}.k.log", write_k_log, stacks()), total)


def flame_graph(bench: Bench, folded: Path) -> None:
    bench.compare(
        f"flame graph of {describe(folded)}",
        [tool("stack-fold", folded, "--to", "svg")],
        Peer(["inferno-flamegraph", folded]),
        Goal() if "small" in folded.name else Goal(4),
    )


def read(bench: Bench, name: str, path: Path, total: int) -> None:
    """Stacks are cut to their roots, so that the time is that of reading and not of writing."""
    bench.compare(
        f"read {name}: {describe(path)}",
        [tool("stack-fold", path, "--prune-at", "*")],
        Peer(["md5sum", path]),
        Goal(),
        adds_up_to(total),
    )


def describe(path: Path) -> str:
    return f"{path.name.removeprefix('quick-')} ({path.stat().st_size / 1e6:.1f} MB)"


def convert(bench: Bench, source: Path, name: str, to: str) -> Path:
    def make(path: Path) -> None:
        subprocess.check_call(tool("stack-fold", source, "--to", to, "-o", path))

    return bench.input(name, make)


def generate(bench: Bench, name: str, write: Writer, stacks: Iterator[tuple[Stack, int]]) -> Path:
    def make(path: Path) -> None:
        with path.open("w", encoding="utf-8") as out:
            write(out, stacks)

    return bench.input(name, make)


def random_stacks(count: int, repeats: float, depth: int) -> Iterator[tuple[Stack, int]]:
    """Unsorted stacks of up to `depth` frames. Each is an earlier one, or branches off one."""
    rng = random.Random(count)
    words = ["Buffer", "Queue", "Layout", "Cache", "Stream", "Render", "Parse", "Flush", "Lock"]
    names = [
        f"module{rng.randrange(40)}.dll!{rng.choice(words)}{index}::{''.join(rng.sample(words, 2))}"
        for index in range(20_000)
    ]
    seen: list[Stack] = [("ntdll.dll!RtlUserThreadStart", *rng.sample(names, depth - 4))]
    for _ in range(count):
        stack = seen[int(len(seen) * rng.random() ** 3)]
        if rng.random() >= repeats:
            kept = min(len(stack) - int(len(stack) * rng.random() ** 4), depth - 3)
            stack = (*stack[:kept], *rng.sample(names, rng.randint(1, 3) + (depth - kept) // 8))
            seen.append(stack)
        yield stack, 1 + int(rng.random() < 0.1)


def write_folded(out: TextIO, stacks: Iterator[tuple[Stack, int]]) -> None:
    out.writelines(f"{';'.join(stack)} {weight}\n" for stack, weight in stacks)


def write_wpa(out: TextIO, stacks: Iterator[tuple[Stack, int]]) -> None:
    out.write("Process,Thread ID,Stack,Count,Weight (in view) (ms)\n")
    out.writelines(
        f"app.exe (40),44,[Root]/{'/'.join(stack)},{weight},{weight}.000100\n"
        for stack, weight in stacks
    )


def write_k_log(out: TextIO, stacks: Iterator[tuple[Stack, int]]) -> None:
    """What a breakpoint that runs `kn; g` leaves in a log."""
    for stack, weight in stacks:
        frames = "".join(
            f"{at:02x} 000000a1`{at * 96:08x} 00007ff6`{len(name) * 4099:08x} {name}+0x{len(name):x}\n"
            for at, name in enumerate(reversed(stack))
        )
        out.write(f" # Child-SP          RetAddr           Call Site\n{frames}" * weight)
