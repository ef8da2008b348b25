"""Builds the release archive in target/dist: tools, man pages, completions, docs and notices."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
# What `--generate` can write, and where each goes.
GENERATED = {
    "man": "man/{}.1",
    "bash": "completions/{}.bash",
    "zsh": "completions/_{}",
    "fish": "completions/{}.fish",
    "powershell": "completions/{}.ps1",
}
COPIED = ["README.md", "CHANGELOG.md", "LICENSE-MIT", "LICENSE-APACHE"]
NOTICE_FILES = ("licen", "copying", "notice", "unlicense")


def output(*command: str | Path) -> str:
    return subprocess.check_output(command, cwd=ROOT, encoding="utf-8")


def linked_packages(metadata: dict[str, Any]) -> list[dict[str, Any]]:
    """The outside crates that go into the tools."""
    nodes = {node["id"]: node for node in metadata["resolve"]["nodes"]}
    reached, unvisited = set(), [metadata["resolve"]["root"]]
    while unvisited:
        for dependency in nodes[unvisited.pop()]["deps"]:
            is_linked = any(kind["kind"] is None for kind in dependency["dep_kinds"])
            if is_linked and dependency["pkg"] not in reached:
                reached.add(dependency["pkg"])
                unvisited.append(dependency["pkg"])
    return [it for it in metadata["packages"] if it["id"] in reached and it["source"]]


def notices(packages: list[dict[str, Any]]) -> str:
    parts = ["The tools include the crates below, unchanged. Each entry says where its source is."]
    for package in packages:
        parts.append(f"{'=' * 79}\n{package['name']} {package['version']}: {package['license']}")
        parts.append(f"Source: {package['repository'] or 'the crate of that name and version'}")
        for file in sorted(Path(package["manifest_path"]).parent.iterdir()):
            if file.is_file() and file.name.lower().startswith(NOTICE_FILES):
                parts.append(file.read_text(encoding="utf-8", errors="replace"))
    return "\n\n".join(parts) + "\n"


def add_tool(built: Path, folder: Path) -> None:
    shutil.copy2(built, folder / "bin")
    for kind, place in GENERATED.items():
        text = output(built, "--generate", kind)
        (folder / place.format(built.stem)).write_text(text, encoding="utf-8", newline="\n")


def main() -> None:
    host = output("rustc", "--print", "host-tuple").strip()
    subprocess.run(["cargo", "build", "--release", "--locked", "--bins"], cwd=ROOT, check=True)
    describe = ["cargo", "metadata", "--locked", "--format-version=1", "--filter-platform", host]
    metadata = json.loads(output(*describe))
    ours = next(it for it in metadata["packages"] if it["id"] == metadata["resolve"]["root"])
    target = Path(metadata["target_directory"])
    name = f"stackpipe-{ours['version']}-{host}"
    suffix, archive_format = (".exe", "zip") if os.name == "nt" else ("", "gztar")
    with tempfile.TemporaryDirectory() as staging:
        folder = Path(staging, name)
        for part in ["bin", "man", "completions"]:
            (folder / part).mkdir(parents=True)
        for tool in (it["name"] for it in ours["targets"] if it["kind"] == ["bin"]):
            add_tool(target / "release" / (tool + suffix), folder)
        for file in COPIED:
            shutil.copy(ROOT / file, folder)
        for part in ["docs", "proto"]:
            shutil.copytree(ROOT / part, folder / part)
        text = notices(linked_packages(metadata))
        (folder / "THIRD-PARTY-NOTICES.txt").write_text(text, encoding="utf-8")
        (target / "dist").mkdir(exist_ok=True)
        archive = shutil.make_archive(str(target / "dist" / name), archive_format, staging, name)
    sys.stdout.write(f"{archive}\n")


if __name__ == "__main__":
    main()
