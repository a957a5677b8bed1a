"""How often stacks are whole in code that has no frame pointers, and at what cost."""

import re
import subprocess
from collections.abc import Iterator, Sequence

from comparison import share
from figure import Figure
from programs import PROFILER, WORKLOADS, profiler, read_folded, target
from tools import PERF_DWARF, PERF_FP, Perf, Stacks

ROOT_FUNCTIONS = r"__libc_start_|start_thread|_dl_start|_dl_init"


def summary_of(*arguments: str) -> str:
    return subprocess.run([PROFILER, "-F", "999", "-o", "out.folded", *arguments], check=True,
                          stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True).stderr


def short_of_root(stacks: Stacks) -> float:
    return share(stacks, lambda stack: "[truncated]" in stack
                 or not re.search(ROOT_FUNCTIONS, stack))


def stacks_by(perf: Perf, command: Sequence[str]) -> Stacks:
    subprocess.run([*perf.record(999), "--", *command], check=True, stdout=subprocess.DEVNULL,
                   stderr=subprocess.DEVNULL)
    return perf.finish().stacks


def whole_stacks() -> Iterator[Figure]:
    for line in (WORKLOADS / "programs.txt").read_text().splitlines():
        name, script = line.split(": ", 1)
        command = ["sh", "-c", script, str(WORKLOADS)]
        beside = ", ".join(f"{perf.name} {short_of_root(stacks_by(perf, command)):.1f}%"
                           for perf in (PERF_FP, PERF_DWARF))
        summary_of("--", *command)
        yield Figure(f"{name}: short of the root ({beside})",
                     short_of_root(read_folded("out.folded")), "%", 1)


def unwinding_costs() -> Iterator[Figure]:
    loop = "print('ready', flush=True)\nwhile True: sorted(str(i * i) for i in range(1000))"
    with target(["/usr/bin/python3", "-c", loop]) as python:
        log = summary_of("-p", str(python.pid), "-d", "10", "--every", "5")
    total, helped = re.findall(r"\((\d+) samples, .* (\d+) unwound in user space", log)[-1]
    yield Figure("Warm Python loop: ticks that need user space", 100 * int(helped) / int(total),
                 "%", 1)

    with profiler("-F", "999", "-a") as process:
        subprocess.run(["g++", "-O2", "-c", WORKLOADS / "templates.cc"], check=True)
    yield Figure("C++ compile at 999 Hz: memory", process.megabytes, "MB", 100)
