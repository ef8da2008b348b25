"""The readers of other profilers' files: beside inferno for `perf script`, else beside md5sum."""

import functools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from formats import Stack, Writer, convert, describe, generate, random_stacks, write_folded
from harness import Bench, Goal, Peer, adds_up_to, tool

Stacks = Iterator[tuple[Stack, int]]
VSPROF_HEADER = (
    "Level,Function Name,Number of Calls,Elapsed Inclusive Time %,Elapsed Exclusive Time %,"
    "Avg Elapsed Inclusive Time,Avg Elapsed Exclusive Time,Module Name,"
)


def run(bench: Bench) -> None:
    for size, lines, repeats in [("repeated", 200_000, 0.95), ("distinct", 130_000, 0.5)]:
        stacks = functools.partial(random_stacks, bench.scale(lines), repeats, 60)
        text = generate(bench, f"{size}.perf.txt", write_perf_script, stacks())
        bench.compare(
            f"perf script to folded: {describe(text)}",
            [tool("stack-fold", text)],
            Peer(["inferno-collapse-perf", text]),
            Goal(2),
            adds_up_to(sum(weight for _, weight in stacks())),
        )
    if any(bench.wants(f"read {name}") for name in [*WRITERS, "perfview", "diagsession"]):
        other_readers(bench)


def other_readers(bench: Bench) -> None:
    stacks = functools.partial(random_stacks, bench.scale(130_000), 0.5, 60)
    total = sum(weight for _, weight in stacks())
    for name, write in WRITERS.items():
        path = generate(bench, f"large.{name.replace(' ', '-')}", write, stacks())
        read(bench, name, path, total * (1_000_000 if name == "vtune" else 1))
    folded = generate(bench, "large.folded", write_folded, stacks())
    read(bench, "perfview", convert(bench, folded, "large.perfView.xml", "perfview"), total)
    samples = bench.scale(1_000_000)
    trace = bench.generate("session.etl", "cpu_trace", "--samples", samples, "--stacks", 50_000)
    read(
        bench,
        "diagsession",
        bench.generate("large.diagsession", "diagsession", str(trace)),
        samples,
    )


def read(bench: Bench, name: str, path: Path, total: int) -> None:
    ours = [tool("stack-fold", path, "--prune-at", "*")]
    peer = Peer(["md5sum", path])
    bench.compare(f"read {name}: {describe(path)}", ours, peer, Goal(), adds_up_to(total))


def write_perf_script(out: TextIO, stacks: Stacks) -> None:
    """As in a real recording, a function calls from a few places, and is sampled at many."""
    time = 1000.0
    for number, (stack, weight) in enumerate(stacks):
        lines = []
        offset = number % 61
        for name in reversed(stack):
            module, function = name.split("!")
            address = 0x7F3A_0000_0000 + len(name) * 4099 + offset
            lines.append(f"\t{address:16x} {function}+{offset:#x} (/usr/lib/{module[:-4]}.so)\n")
            offset = len(name) % 4 * 16
        for _ in range(weight):
            time += 0.00025
            task = f"my app {4000 + number % 8:5} [{number % 4:03}]"
            out.write(f"{task} {time:12.6f}:     250000 cpu-clock:ppp: \n{''.join(lines)}\n")


def v8_profile(stacks: Stacks) -> tuple[list[dict[str, object]], list[int]]:
    """The nodes, each with its parent, and the node of each sample."""
    nodes: list[dict[str, object]] = [{"id": 1, "callFrame": {"functionName": "(root)"}}]
    ids: dict[tuple[int, str], int] = {}
    samples = []
    for stack, weight in stacks:
        node = 1
        for name in stack:
            if (node, name) not in ids:
                module, function = name.split("!")
                frame = {"functionName": function, "url": f"file:///{module}.js", "lineNumber": 7}
                nodes.append({"id": len(nodes) + 1, "parent": node, "callFrame": frame})
                ids[node, name] = len(nodes)
            node = ids[node, name]
        samples += [node] * weight
    return nodes, samples


def write_cpuprofile(out: TextIO, stacks: Stacks) -> None:
    nodes, samples = v8_profile(stacks)
    out.write(json.dumps({"nodes": nodes, "samples": samples, "timeDeltas": [125] * len(samples)}))


def write_recording(out: TextIO, stacks: Stacks) -> None:
    """Most of a recording is other events."""
    nodes, samples = v8_profile(stacks)
    task = {"pid": 40, "tid": 44, "id": "0x1", "ph": "P"}
    other = json.dumps({**task, "name": "RunTask", "ts": 5, "args": {"data": {"frame": "A" * 32}}})
    out.write('{"traceEvents": [' + json.dumps({**task, "name": "Profile", "ts": 0}))
    for at in range(0, len(samples), 100):
        part = samples[at : at + 100]
        chunk = {"nodes": nodes if at == 0 else [], "samples": part}
        data = {"cpuProfile": chunk, "timeDeltas": [125] * len(part)}
        event = {**task, "name": "ProfileChunk", "ts": at, "args": {"data": data}}
        out.write(f",\n{json.dumps(event)}" + f",\n{other}" * 500)
    out.write("]}\n")


def write_perfview_json(out: TextIO, stacks: Stacks) -> None:
    samples = (json.dumps({"Metric": weight, "Stack": stack[::-1]}) for stack, weight in stacks)
    out.write('{"StackSource": {"Samples": [' + ",\n".join(samples) + "]}}\n")


def write_dtrace(out: TextIO, stacks: Stacks) -> None:
    for stack, weight in stacks:
        frames = "".join(f"    {name.replace('!', '`')}+0x20\n" for name in reversed(stack))
        out.write(f"\n{frames}      {weight}\n")


def write_xctrace(out: TextIO, stacks: Stacks) -> None:
    out.write('<?xml version="1.0"?>\n<trace-query-result><node>\n')
    ids: dict[str, int] = {}
    for number, (stack, weight) in enumerate(stacks):
        out.write(f'<row><backtrace id="{number}">')
        for name in reversed(stack):
            is_new = name not in ids
            frame = ids.setdefault(name, len(ids))
            out.write(
                f'<frame id="{frame}" name="{name}"/>' if is_new else f'<frame ref="{frame}"/>'
            )
        out.write(
            "</backtrace></row>\n" + f'<row><backtrace ref="{number}"/></row>\n' * (weight - 1)
        )
    out.write("</node></trace-query-result>\n")


def tree_rows(stacks: Stacks) -> Iterator[tuple[int, str, int]]:
    """The depth, name and own weight of each node, callers first. Only leaves have weight."""
    weights: dict[Stack, int] = {}
    for stack, weight in stacks:
        weights[(*stack, "app!leaf")] = weights.get((*stack, "app!leaf"), 0) + weight
    last: Stack = ()
    for stack in sorted(weights):
        shared = next((at for at, pair in enumerate(zip(last, stack)) if pair[0] != pair[1]), 0)
        for depth in range(shared, len(stack)):
            yield depth, stack[depth], weights[stack] if depth == len(stack) - 1 else 0
        last = stack


def write_sample(out: TextIO, stacks: Stacks) -> None:
    out.write("Call graph:\n")
    for depth, name, weight in tree_rows(stacks):
        module, function = name.split("!")
        out.write(f"    {'+ ' * depth}{weight} {function}  (in {module}) + 16  [0x103a10800]\n")
    out.write("\nTotal number in stack\n")


def write_vtune(out: TextIO, stacks: Stacks) -> None:
    out.write("Function Stack,CPU Time:Self,Module\n")
    for depth, name, weight in tree_rows(stacks):
        module, function = name.split("!")
        out.write(f"{' ' * depth}{function},{weight / 1000},{module}\n")


def write_vsprof(out: TextIO, stacks: Stacks) -> None:
    out.write(f"{VSPROF_HEADER}\n")
    out.writelines(
        f'{depth + 1},"{name}","{weight:,}",1.00,1.00,0.01,0.01,"app.exe",\n'
        for depth, name, weight in tree_rows(stacks)
    )


WRITERS: dict[str, Writer] = {
    "cpuprofile": write_cpuprofile,
    "chrome recording": write_recording,
    "perfview json": write_perfview_json,
    "dtrace": write_dtrace,
    "xctrace": write_xctrace,
    "sample": write_sample,
    "vtune": write_vtune,
    "vsprof": write_vsprof,
}
