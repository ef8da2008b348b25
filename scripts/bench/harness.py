"""What every area uses: inputs made once, runs that alternate with the peer's, and the table."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TARGET = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
# A peer that takes longer is timed only once, after our own run has filled the page cache.
SLOW_PEER_SECONDS = 8
Command = Sequence[str | Path]


class BenchError(Exception):
    """A job failed, or gave a wrong result."""


@dataclass(frozen=True)
class Peer:
    """Another program doing the same job.

    Where it is not on PATH, `md5sum` of `stand_in[0]` takes its place, with its time multiplied by
    `stand_in[1]`: the ratio measured between the two.
    """

    command: Command
    stand_in: tuple[Path, float] | None = None


@dataclass(frozen=True)
class Goal:
    """Limits for our run. `speedup` is the peer's time over ours; `cores` are kept busy."""

    speedup: float | None = None
    mib: float | None = None
    seconds: float | None = None
    cores: float | None = None


@dataclass(frozen=True)
class Cost:
    """Wall-clock time, peak memory, and CPU time over wall-clock time. A pipe's tools add up."""

    seconds: float
    mib: float
    cores: float = 0


def tool(name: str, *arguments: str | Path) -> Command:
    """The command for one of our tools."""
    return [TARGET / "release" / name, *arguments]


def adds_up_to(total: int) -> Callable[[Path], bool]:
    """A check that the weights of folded output have this sum."""

    def check(output: Path) -> bool:
        with output.open("rb") as lines:
            return sum(int(line.rpartition(b" ")[2]) for line in lines) == total

    return check


def time_pipe(commands: Sequence[Command], output: Path) -> Cost:
    """Runs `a | b | c > output` once."""
    log = output.with_suffix(".log")
    environment = {key: value for key, value in os.environ.items() if not key.startswith("_NT_")}
    with output.open("wb") as stdout, log.open("wb") as stderr:
        start = time.perf_counter()
        children: list[subprocess.Popen[bytes]] = []
        for number, command in enumerate(commands, 1):
            upstream = children[-1].stdout if children else None
            child = subprocess.Popen(
                command,
                stdin=upstream or subprocess.DEVNULL,
                stdout=stdout if number == len(commands) else subprocess.PIPE,
                stderr=stderr,
                env=environment,
            )
            children.append(child)
            if upstream:
                upstream.close()
        ends = [os.wait4(child.pid, 0) for child in children]
        seconds = time.perf_counter() - start
    for command, (_, status, _) in zip(commands, ends):
        if status != 0:
            raise BenchError(f"{command[0]} failed: {log.read_text(errors='replace')}")
    units_per_mib = 1 << (20 if sys.platform == "darwin" else 10)
    mib = sum(usage.ru_maxrss for _, _, usage in ends) / units_per_mib
    cpu_seconds = sum(usage.ru_utime + usage.ru_stime for _, _, usage in ends)
    return Cost(seconds, mib, cpu_seconds / seconds)


class Bench:
    """One run of the benchmarks. Rows are printed as they are measured."""

    def __init__(
        self, launcher: Executor, work: Path, traces: list[Path], quick: bool, match: str
    ) -> None:
        self.work, self.traces, self.quick = work, traces, quick
        self._launcher, self._match = launcher, match
        self._first_runs: dict[tuple[str | Path, ...], Cost] = {}
        work.mkdir(parents=True, exist_ok=True)
        print(
            "| Job | Ours | Cores | Peer | Its time | Ratio | Our peak | Its peak | Goal | Result |"
        )
        print("|---|--:|--:|---|--:|--:|--:|--:|---|---|", flush=True)

    def wants(self, job: str) -> bool:
        """Whether this job is to run."""
        return self._match in job

    def asks_for(self, job: str) -> bool:
        """Whether this job, which is too large to run by default, was named."""
        return self._match == job

    def scale(self, count: int) -> int:
        """`count`, or a tenth of it in a quick run."""
        return count // 10 if self.quick else count

    def input(self, name: str, make: Callable[[Path], object]) -> Path:
        """A file of the work folder, which `make` writes unless an earlier run left it there."""
        path = self.work / (f"quick-{name}" if self.quick else name)
        if not path.exists():
            unfinished = path.with_name(f"unfinished-{path.name}")
            make(unfinished)
            unfinished.rename(path)
        return path

    def generate(self, name: str, example: str, *flags: str | int) -> Path:
        """The input that a cargo example writes when it is given a path and `flags`."""

        def make(path: Path) -> None:
            subprocess.check_call(tool(f"examples/{example}", path, *map(str, flags)))

        return self.input(name, make)

    def compare(
        self,
        job: str,
        ours: Sequence[Command],
        peer: Peer | None,
        goal: Goal,
        check: Callable[[Path], bool] | None = None,
    ) -> Cost | None:
        """Times the pipe `ours` beside `peer`, and prints the row. `check` gets our stdout."""
        if not self.wants(job):
            return None
        peer_name, peer_command, factor = choose_peer(peer)
        # The first round fills the page cache, and is not counted.
        slowest = self._time(ours, "ours").seconds
        if check and not check(self.work / "output-ours"):
            raise BenchError(f"{job}: wrong result in {self.work / 'output-ours'}")
        theirs = self._first_run(peer_command) if peer_command else None
        pipes = {"ours": ours}
        if theirs and theirs.seconds > SLOW_PEER_SECONDS:
            peer_name += " (one run)"
        elif theirs and peer_command:
            pipes["peer"], slowest = [peer_command], max(slowest, theirs.seconds)
        rounds = 3 if self.quick or slowest > 3 else 7 if slowest > 0.2 else 21
        runs = [[self._time(pipe, side) for side, pipe in pipes.items()] for _ in range(rounds)]
        costs = dict(zip(pipes, map(median, zip(*runs))))
        theirs = costs.get("peer", theirs)
        if theirs and factor:
            theirs = Cost(theirs.seconds * factor, 0)
        print(row(job, costs["ours"], peer_name, theirs, goal), flush=True)
        return costs["ours"]

    def _first_run(self, peer: Command) -> Cost:
        key = tuple(peer)
        if key not in self._first_runs:
            self._first_runs[key] = self._time([peer], "peer")
        return self._first_runs[key]

    def _time(self, pipe: Sequence[Command], side: str) -> Cost:
        return self._launcher.submit(time_pipe, pipe, self.work / f"output-{side}").result()


def choose_peer(peer: Peer | None) -> tuple[str, Command | None, float | None]:
    """The name for the table, the command to time, and the factor for a stand-in's time."""
    if peer is None:
        return "", None, None
    name = Path(peer.command[0]).name
    if shutil.which(peer.command[0]):
        return name, peer.command, None
    if peer.stand_in is None:
        return f"{name} (not on PATH)", None, None
    path, factor = peer.stand_in
    return f"{factor:g} x md5sum, standing in for {name}", ["md5sum", path], factor


def median(runs: Sequence[Cost]) -> Cost:
    seconds = statistics.median(run.seconds for run in runs)
    return Cost(seconds, max(run.mib for run in runs), statistics.median(run.cores for run in runs))


def row(job: str, ours: Cost, peer_name: str, theirs: Cost | None, goal: Goal) -> str:
    ratio = theirs.seconds / ours.seconds if theirs else None
    their_mib = theirs.mib if theirs else None
    # Each limit in words, and whether it holds; None if what it depends on was not measured.
    limits: dict[str, bool | None] = {}
    if goal.speedup:
        limits[f"{goal.speedup:.3g}x"] = ratio >= goal.speedup if ratio else None
    if goal.seconds:
        limits[duration(goal.seconds)] = ours.seconds <= goal.seconds
    if goal.mib:
        limits[f"{goal.mib:.0f} MiB"] = ours.mib <= goal.mib
    if goal.cores:
        limits[f"{goal.cores:g} cores"] = ours.cores >= goal.cores
    results = set(limits.values())
    cells = [
        job.replace("|", r"\|"),
        duration(ours.seconds),
        f"{ours.cores:.2f}",
        peer_name,
        duration(theirs.seconds) if theirs else "",
        f"{ratio:.2f}x" if ratio else "",
        f"{ours.mib:.0f} MiB",
        f"{their_mib:.0f} MiB" if their_mib else "",
        ", ".join(limits),
        "missed" if False in results else "not known" if None in results else "met" * any(results),
    ]
    return f"| {' | '.join(cells)} |"


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.0f} ms"
