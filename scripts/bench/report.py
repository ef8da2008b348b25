"""`trace-report` on switches with stacks, which it must pass over, and on the traces given."""

from pathlib import Path

from harness import Bench, Goal, Peer, tool


def run(bench: Bench) -> None:
    switches = bench.scale(500_000)
    generated = bench.generate(
        "switch-stacks.etl", "switch_trace", "--switches", switches, "--stacks"
    )
    for trace in [generated, *bench.traces]:
        job = f"trace-report {trace.name} ({trace.stat().st_size / 1e6:.0f} MB)"
        bench.compare(job, [tool("trace-report", trace)], None, Goal(), says_who_used_the_cpu)
        page = tool("trace-report", trace, "--to", "html")
        report = Peer(tool("trace-report", trace))
        bench.compare(f"{job} to html", [page], report, Goal(speedup=1 / 1.5), is_small_page)


def is_small_page(output: Path) -> bool:
    return output.stat().st_size < 25e6 and b'id="data-view-0"' in output.read_bytes()


def says_who_used_the_cpu(output: Path) -> bool:
    return "\nCPU by " in output.read_text(encoding="utf-8")
