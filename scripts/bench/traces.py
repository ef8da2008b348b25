"""The given ETL files, beside snail and beside release 0.1.0, which is `stack-fold-0.1.0` on PATH."""

from pathlib import Path

from etl import samples_in, snail
from harness import Bench, Command, Goal, Peer, adds_up_to, tool

FIRST_RELEASE = "stack-fold-0.1.0"
# Three times the speed of 0.1.0 is the goal only for stacks that seldom repeat.
BUSY = "busy"


def run(bench: Bench) -> None:
    for trace in bench.traces:
        if trace.suffix == ".etl":
            stacks(bench, trace)
            pipes(bench, trace)
            reports(bench, trace)


def first_release(*arguments: str | Path) -> Peer:
    return Peer([FIRST_RELEASE, *arguments])


def stacks(bench: Bench, trace: Path) -> None:
    is_busy = trace.name.startswith(BUSY)
    job = f"stack-fold {trace.name} ({trace.stat().st_size / 1e6:.0f} MB)"
    ours, is_right = [tool("stack-fold", trace)], adds_up_to(samples_in(trace))
    bench.compare(job, ours, snail(trace), Goal(15 if is_busy else 3.5), is_right)
    bench.compare(job, ours, first_release(trace), Goal(3, 250, cores=1.7) if is_busy else Goal())
    for view in ["thread-time", "wakers"] if is_busy else []:
        flags = ("--view", view, trace)
        job = f"stack-fold {trace.name} --view {view}"
        bench.compare(job, [tool("stack-fold", *flags)], first_release(*flags), Goal(3, 400))


def pipes(bench: Bench, trace: Path) -> None:
    def pipe(*flags: str) -> list[Command]:
        return [tool("etl-decode", trace, *flags), tool("stack-intern"), tool("stack-fold")]

    direct, is_right = Peer(tool("stack-fold", trace)), adds_up_to(samples_in(trace))
    job = f"three-tool pipe of {trace.name}"
    bench.compare(f"{job} with --for", pipe("--for", "cpu"), direct, Goal(1 / 1.3), is_right)
    bench.compare(job, pipe(), first_release(trace), Goal(1 / 2.5), is_right)


def reports(bench: Bench, trace: Path) -> None:
    is_busy = trace.name.startswith(BUSY)
    for line, goal, is_right in [
        ("trace-report", Goal(1), says_who_used_the_cpu),
        ("trace-report --to html", Goal(1 / 1.5), is_small_page),
        ("stack-top", Goal(), None),
        ("stack-top --by process,thread,function", Goal(), None),
        ("etl-decode --info", Goal(), None),
    ]:
        ours, goal = [tool(*line.split(), trace)], goal if is_busy else Goal()
        bench.compare(f"{line} {trace.name}", ours, first_release(trace), goal, is_right)


def is_small_page(output: Path) -> bool:
    return output.stat().st_size < 25e6 and b'id="data-view-0"' in output.read_bytes()


def says_who_used_the_cpu(output: Path) -> bool:
    return "\nCPU by " in output.read_text(encoding="utf-8")
