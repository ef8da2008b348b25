"""`clr-stats` on the nettrace files among the given traces."""

from harness import Bench, Goal, Peer, tool

# How many times as long as `md5sum` TraceEvent took for its GC and JIT figures of 220 MB.
TRACEEVENT_OVER_MD5SUM = 5.6


def run(bench: Bench) -> None:
    for trace in bench.traces:
        if trace.suffix != ".nettrace":
            continue
        peer = Peer(["TraceEvent", trace], stand_in=(trace, TRACEEVENT_OVER_MD5SUM))
        ours = [tool("clr-stats", trace)]
        bench.compare(f"clr-stats {trace.name}", ours, peer, Goal(speedup=5, mib=128))
