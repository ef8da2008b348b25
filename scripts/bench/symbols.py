"""Naming an address in each function of a large PDB, beside llvm-symbolizer. Needs LLVM 19."""

import random
import re
import subprocess
from pathlib import Path

from harness import Bench, Goal, Peer, tool

FUNCTIONS = 100_000
FUNCTIONS_PER_OBJECT = 100
HELPERS = """
namespace part_0000 {
struct Mixer {
    unsigned bits;
    __forceinline void turn(unsigned by) {
        bits = (bits ^ bits >> 7) * by;
    }
    __forceinline void add(unsigned value) {
        bits += value;
        turn(value | 1);
    }
};
"""
FUNCTION = """
unsigned step_{0}(const unsigned *values, unsigned count) {{
    Mixer mixer{{{0}}};
    for (unsigned i = 0; i < count; i++)
        mixer.add(values[i] * {0} + 3);
    return mixer.bits + {0};
}}
"""


def run(bench: Bench) -> None:
    count = bench.scale(FUNCTIONS)
    job = f"naming {count:,} addresses in {count:,} functions"
    if not bench.wants(job):
        return
    folder = bench.input("large-program", lambda path: build(path, count))
    program, addresses = folder / "large.exe", folder / "addresses.txt"
    headers = subprocess.check_output(["llvm-readobj-19", "--coff-debug-directory", program])
    guid = int(re.findall(rb"PDBGUID: \{(.*)\}", headers)[0].replace(b"-", b""), 16)
    trace = bench.generate(
        f"addresses-{guid:x}.etl", "address_trace", "--addresses", str(addresses), "--guid", guid
    )

    def names_every_function(output: Path) -> bool:
        return len(set(re.findall(rb"!part_\d+::step_\d+ \(", output.read_bytes()))) == count

    ours = tool("stack-fold", trace, "--symbols", folder, "--lines")
    # Short names are what we give, and spare the peer its demangling.
    flags = [f"--obj={program}", "--relative-address", "--functions=short", f"@{addresses}"]
    bench.compare(job, [ours], Peer(["llvm-symbolizer-19", *flags]), Goal(2), names_every_function)


def build(folder: Path, count: int) -> None:
    """One object file is compiled, and copied with another namespace for each further one."""

    def call(command: str) -> None:
        subprocess.check_call(command.split(), cwd=folder)

    folder.mkdir(exist_ok=True)
    functions = "".join(FUNCTION.format(n) for n in range(FUNCTIONS_PER_OBJECT))
    (folder / "part_0000.cpp").write_text(HELPERS + functions + "}\n")
    call(
        "clang-19 --target=x86_64-pc-windows-msvc -O1 -g -gcodeview -ffunction-sections"
        " -c part_0000.cpp -o part_0000.obj"
    )
    first = (folder / "part_0000.obj").read_bytes()
    parts = [f"part_{n:04}" for n in range(count // FUNCTIONS_PER_OBJECT)]
    for part in parts:
        (folder / f"{part}.obj").write_bytes(first.replace(b"part_0000", part.encode()))
    (folder / "objects.txt").write_text("".join(f"{part}.obj\n" for part in parts))
    call("lld-link-19 /dll /noentry /nodefaultlib /debug /lldmap:map /out:large.exe @objects.txt")
    for part in parts:
        (folder / f"{part}.obj").unlink()

    rng = random.Random(1)
    pieces = re.findall(
        r"^(\w+) (\w+) +\d+ +part.*\(\.text\)", (folder / "map").read_text(), re.MULTILINE
    )
    extents = [(int(start, 16), int(size, 16)) for start, size in pieces]
    addresses = [f"{start + rng.randrange(size):#x}\n" for start, size in extents if size]
    rng.shuffle(addresses)
    (folder / "addresses.txt").write_text("".join(addresses))
