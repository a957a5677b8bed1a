"""What /proc says of a running process."""

import contextlib
import os
import pathlib
import re
import time

MEGABYTE = 1e6


def proc_numbers(pid: int, files: str, pattern: str) -> list[int]:
    numbers: list[int] = []
    for path in pathlib.Path(f"/proc/{pid}").glob(files):
        with contextlib.suppress(FileNotFoundError):
            numbers += map(int, re.findall(pattern, path.read_text(), re.M))
    return numbers


def cpu_seconds(pid: int) -> float:
    return sum(proc_numbers(pid, "task/*/schedstat", r"^(\d+)")) / 1e9


def wake_ups(pid: int) -> int:
    return sum(proc_numbers(pid, "task/*/status", r"ctxt_switches:\s+(\d+)"))


def cpu_percent(pid: int, seconds: float) -> float:
    before = cpu_seconds(pid)
    time.sleep(seconds)
    return 100 * (cpu_seconds(pid) - before) / seconds


def map_megabytes(pid: int) -> float:
    return sum(proc_numbers(pid, "fdinfo/*", r"^map_type:(?:.*\n)+?memlock:\s+(\d+)")) / MEGABYTE


def resident_megabytes(pid: int) -> float:
    return sum(proc_numbers(pid, "status", r"^VmRSS:\s+(\d+)")) * 1024 / MEGABYTE


def is_sampling(pid: int) -> bool:
    """Whether it has opened a perf event, and has since gone to wait for what comes of it."""
    folder = pathlib.Path(f"/proc/{pid}")
    with contextlib.suppress(FileNotFoundError):
        return "poll" in (folder / "wchan").read_text() and any(
            "perf_event" in os.readlink(path) for path in (folder / "fd").iterdir())
    return False
