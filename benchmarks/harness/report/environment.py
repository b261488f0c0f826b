"""The hardware and the versions that a run used."""

import json
import os
import platform
import subprocess
import tomllib
from pathlib import Path

from harness.peers import ROOT
from harness.report.text import table

RIVAL_CRATES = ("chasquimq", "apalis", "apalis-redis", "bullmq-official")


def environment(redis_server: str, *, with_node: bool) -> str:
    crates = tomllib.loads((ROOT / "Cargo.lock").read_text())["package"]
    locked = {crate["name"]: crate["version"] for crate in crates}
    commit = _output("git", "describe", "--always", "--dirty")
    lines = [
        ["Hardware", _hardware()],
        ["System", f"{platform.system()} {platform.release()}"],
        ["Server", _output(redis_server, "--version").partition(" sha=")[0].replace("v=", "")],
        ["Compiler", _output("rustc", "--version")],
        ["Windlass", f"{locked['windlass']}, commit {commit}"],
        ["Rival crates", ", ".join(f"{name} {locked[name]}" for name in RIVAL_CRATES)],
    ]
    if with_node:
        pinned = json.loads((ROOT / "drivers" / "bullmq" / "package.json").read_text())["dependencies"]
        lines.append(["BullMQ (Node)", f"{pinned['bullmq']} on Node {_output('node', '--version')}"])
    return table(["Measured with", ""], lines)


def _hardware() -> str:
    cpu_info = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(":")[2].strip() for line in cpu_info if line.startswith("model name"))
    memory_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return f"{next(models, platform.machine())}, {len(os.sched_getaffinity(0))} cores, {memory_gib:.0f} GiB"


def _output(*command: str) -> str:
    finished = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    return finished.stdout.strip() or "unknown"
