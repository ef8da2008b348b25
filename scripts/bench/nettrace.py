"""Stacks from the nettrace files among the given traces."""

from harness import Bench, Goal, Peer, tool

# How many times as long as `md5sum` TraceEvent took to make stacks of a 220 MB recording.
TRACEEVENT_OVER_MD5SUM = 13


def run(bench: Bench) -> None:
    for trace in bench.traces:
        if trace.suffix != ".nettrace":
            continue
        peer = Peer(["TraceEvent", trace], stand_in=(trace, TRACEEVENT_OVER_MD5SUM))
        for view in ("cpu", "thread-time"):
            ours = [tool("stack-fold", "--view", view, trace)]
            bench.compare(f"{view} stacks of {trace.name}", ours, peer, Goal(speedup=10, mib=128))
