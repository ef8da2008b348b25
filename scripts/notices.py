"""The licences of the outside crates that go into the tools."""

from __future__ import annotations

import json
import os
import subprocess
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
NOTICES = ROOT / "THIRD-PARTY-NOTICES.txt"
NOTICE_FILES = ("licen", "copying", "notice", "unlicense")


def output(*command: str | Path) -> str:
    return subprocess.check_output(command, cwd=ROOT, encoding="utf-8")


def target() -> str:
    """The platform that cargo builds for."""
    return os.environ.get("CARGO_BUILD_TARGET") or output("rustc", "--print", "host-tuple").strip()


def linked_packages() -> list[dict[str, Any]]:
    describe = ["cargo", "metadata", "--locked", "--format-version=1", "--filter-platform"]
    metadata = json.loads(output(*describe, target()))
    nodes = {node["id"]: node for node in metadata["resolve"]["nodes"]}
    reached, unvisited = set(), [metadata["resolve"]["root"]]
    while unvisited:
        for dependency in nodes[unvisited.pop()]["deps"]:
            is_linked = any(kind["kind"] is None for kind in dependency["dep_kinds"])
            if is_linked and dependency["pkg"] not in reached:
                reached.add(dependency["pkg"])
                unvisited.append(dependency["pkg"])
    return [it for it in metadata["packages"] if it["id"] in reached and it["source"]]


def write_notices() -> None:
    parts = ["The tools include the crates below, unchanged. Each entry says where its source is."]
    for package in linked_packages():
        parts.append(f"{'=' * 79}\n{package['name']} {package['version']}: {package['license']}")
        parts.append(f"Source: {package['repository'] or 'the crate of that name and version'}")
        for file in sorted(Path(package["manifest_path"]).parent.iterdir()):
            if file.is_file() and file.name.lower().startswith(NOTICE_FILES):
                parts.append(file.read_text(encoding="utf-8", errors="replace"))
    NOTICES.write_text("\n\n".join(parts) + "\n", encoding="utf-8")
