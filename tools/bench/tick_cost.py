"""The kernel's time for a tick, as the interrupted thread feels it."""

import contextlib
import os
import statistics
from collections.abc import Iterator

from figure import Figure, print_heading, print_row, spread
from programs import LOADS, Process, build, target
from tools import BPFTRACE, EMPTY, FLOOR, OURS, PERF_DWARF, PERF_FP, Tool

ROUNDS = 7
RATE = 999
MILLISECONDS = 1500
# Longer than this, the thread was not interrupted but preempted.
MAX_GAP = 50_000


def gaps(spinner: Process, milliseconds: int) -> list[int]:
    assert spinner.stdin and spinner.stdout
    print(milliseconds, file=spinner.stdin, flush=True)
    return [gap for gap in map(int, spinner.stdout.readline().split()) if gap < MAX_GAP]


def microseconds_a_tick(spinner: Process, tool: Tool | None) -> float:
    with tool.sampling([spinner.pid], RATE) if tool else contextlib.nullcontext():
        gaps(spinner, 200)
        return sum(gaps(spinner, MILLISECONDS)) / (RATE * MILLISECONDS)


def tick_costs() -> Iterator[Figure]:
    tools = [EMPTY, FLOOR, OURS, PERF_FP, PERF_DWARF, BPFTRACE]
    costs: dict[Tool, list[float]] = {tool: [] for tool in tools}
    with target([build(LOADS / "interrupted.c")]) as spinner:
        os.sched_setaffinity(spinner.pid, [max(os.sched_getaffinity(0))])
        for _ in range(ROUNDS):
            background = microseconds_a_tick(spinner, None)
            for tool in tools:
                costs[tool].append(microseconds_a_tick(spinner, tool) - background)

    def beyond_interrupt(tool: Tool) -> list[float]:
        return [cost - empty for cost, empty in zip(costs[tool], costs[EMPTY])]

    def over_floor(tool: Tool) -> list[float]:
        return [cost / floor for cost, floor in zip(costs[tool], costs[FLOOR])]

    print_heading("Tool", "µs a tick", "× floor", "µs more than an empty tick")
    for tool in tools:
        print_row(tool.name, spread(costs[tool]), spread(over_floor(tool)),
                  spread(beyond_interrupt(tool)))
    yield Figure("Kernel time per tick, over the floor's", statistics.median(over_floor(OURS)),
                 "x", 2)
    yield Figure("The same, without the timer interrupt",
                 statistics.median(beyond_interrupt(OURS))
                 / statistics.median(beyond_interrupt(FLOOR)), "x", 2)
