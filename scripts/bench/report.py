"""`trace-report` on switches with stacks, which it must pass over, and on the traces given."""

from pathlib import Path

from harness import Bench, Goal, tool


def run(bench: Bench) -> None:
    switches = bench.scale(500_000)
    generated = bench.generate(
        "switch-stacks.etl", "switch_trace", "--switches", switches, "--stacks"
    )
    for trace in [generated, *bench.traces]:
        job = f"trace-report {trace.name} ({trace.stat().st_size / 1e6:.0f} MB)"
        bench.compare(job, [tool("trace-report", trace)], None, Goal(), says_who_used_the_cpu)


def says_who_used_the_cpu(output: Path) -> bool:
    return "\nCPU by " in output.read_text(encoding="utf-8")
