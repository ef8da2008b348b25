"""Prints a sample stream as folded stacks, using only the stock protobuf package.

python3 -m grpc_tools.protoc -I proto --python_out=. proto/stackpipe.proto
stack-intern app.etl | PYTHONPATH=. python3 examples/read_stream.py
"""

import importlib
import struct
import sys
import zlib
from collections import Counter
from collections.abc import Iterator
from typing import Any, BinaryIO

stackpipe = importlib.import_module("stackpipe_pb2")
SEGMENT_START = b"\x89STK\r\n\x1a\n" + struct.pack("<I", 1)


def chunks(stream: BinaryIO) -> Iterator[Any]:
    """The chunks of one segment. A cut or damaged one raises, and must not be used."""
    while True:
        size, checksum = struct.unpack("<II", stream.read(8))
        data = stream.read(size)
        if zlib.crc32(data) != checksum:
            raise ValueError("the stream is damaged")
        chunk = stackpipe.Chunk.FromString(data)
        yield chunk
        if chunk.HasField("end"):
            return


def fold_segment(stream: BinaryIO) -> Counter[str]:
    # Entry 0 of each table means none.
    texts, modules, names, stacks = [""], ["?"], [["?"]], [(0, 0)]
    weights: Counter[int] = Counter()
    frame_modules, column, width = ["?"], 0, 1
    for chunk in chunks(stream):
        if chunk.HasField("header"):
            if not chunk.header.HasField("schema"):
                raise ValueError("these are events; pipe them through stack-intern")
            column, width = chunk.header.schema.default_column, len(chunk.header.schema.columns)
        new = chunk.dictionary
        texts += new.texts
        modules += [texts[module.name] or "?" for module in new.modules]
        for frame in new.frames:
            frame_modules.append("" if frame.verbatim else modules[frame.module] + "!")
            names.append([texts[frame.function] or "?"])
        for distance, frame in zip(new.stack_callers, new.stack_frames, strict=True):
            stacks.append((len(stacks) - distance, frame))
        values = chunk.samples.values[column::width]
        for stack, value in zip(chunk.samples.stacks, values, strict=True):
            weights[stack] += value
        for named in chunk.symbols.frames:
            names[named.frame] = [chunk.symbols.texts[it.function - 1] for it in named.symbols]
    # Symbols come last, so stacks are spelled only now.
    folded: Counter[str] = Counter()
    for stack, weight in weights.items():
        path: list[str] = []
        while stack:
            stack, frame = stacks[stack]
            path[:0] = [frame_modules[frame] + name for name in names[frame]]
        folded[";".join(path)] += weight
    return folded


def main() -> None:
    folded: Counter[str] = Counter()
    while start := sys.stdin.buffer.read(len(SEGMENT_START)):
        if start != SEGMENT_START:
            raise ValueError("this is no stream of version 1")
        folded.update(fold_segment(sys.stdin.buffer))
    for stack, weight in sorted(folded.items()):
        print(stack, weight)


if __name__ == "__main__":
    main()
