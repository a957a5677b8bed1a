"""Measures what the profiler costs. Usage: bench.py DART. Run by `sudo make bench`."""

import contextlib
import dataclasses
import os
import pathlib
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence

ROOT = pathlib.Path(__file__).resolve().parent.parent
PROFILER = str(ROOT / "build" / "vmprof-bpf")
LOADS = str(ROOT / "tests" / "workloads" / "loads.dart")
FOREVER = "3600000"
MEGABYTE = 1e6

Process = subprocess.Popen[str]


@dataclasses.dataclass
class Figure:
    name: str
    value: float
    unit: str
    limit: float

    @property
    def is_met(self) -> bool:
        return self.value <= self.limit

    def __str__(self) -> str:
        verdict = "" if self.is_met else "  MISSED"
        return f"{self.name:58} {self.value:8.3f} {self.unit:3} (limit {self.limit:g}){verdict}"


@contextlib.contextmanager
def target(command: Sequence[str]) -> Iterator[Process]:
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout and process.stdout.readline() == "ready\n"
            yield process
        finally:
            process.kill()
            pathlib.Path(f"/tmp/perf-{process.pid}.map").unlink(missing_ok=True)


def proc_numbers(pid: int, files: str, pattern: str) -> list[int]:
    numbers: list[int] = []
    for path in pathlib.Path(f"/proc/{pid}").glob(files):
        with contextlib.suppress(FileNotFoundError):
            numbers += map(int, re.findall(pattern, path.read_text(), re.M))
    return numbers


@contextlib.contextmanager
def profiler(*arguments: str) -> Iterator[Process]:
    """Yields once its clocks are running, which is after it has found the VM."""
    command = [PROFILER, "-o", "out.svg", "-o", "out.pb.gz", *arguments]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, text=True) as process:
        while not proc_numbers(process.pid, "fdinfo/*", r"^link_id:\s+(\d+)"):
            assert process.poll() is None, f"{command} failed"
            time.sleep(0.002)
        try:
            yield process
        finally:
            process.terminate()


def cpu_seconds(pid: int) -> float:
    return sum(proc_numbers(pid, "task/*/schedstat", r"^(\d+)")) / 1e9


def wake_ups(pid: int) -> int:
    return sum(proc_numbers(pid, "task/*/status", r"ctxt_switches:\s+(\d+)"))


def cpu_percent(pid: int, seconds: float) -> float:
    before = cpu_seconds(pid)
    time.sleep(seconds)
    return 100 * (cpu_seconds(pid) - before) / seconds


def peak_megabytes(process: Process) -> float:
    """Ends the profiler, so that writing its files counts too. BPF maps are added."""
    maps = sum(proc_numbers(process.pid, "fdinfo/*", r"^map_type:(?:.*\n)+?memlock:\s+(\d+)"))
    process.terminate()
    return (os.wait4(process.pid, 0)[2].ru_maxrss * 1024 + maps) / MEGABYTE


def beside_a_sleeper(command: Sequence[str]) -> Iterator[Figure]:
    with target([*command, "sleep", FOREVER]) as sleeper:
        time.sleep(8)  # until the VM's idle helper threads have ended
        before = wake_ups(sleeper.pid)
        with profiler("-F", "999", "-p", str(sleeper.pid)) as process:
            yield Figure("CPU beside a sleeping target", cpu_percent(process.pid, 10), "%", 0.1)
        yield Figure("Wake-ups of that target", wake_ups(sleeper.pid) - before, "", 0)


def attach_seconds(pid: int) -> float:
    start = time.monotonic()
    with profiler("-p", str(pid)):
        return time.monotonic() - start


def on_a_busy_vm(mode: str, command: Sequence[str]) -> Iterator[Figure]:
    with target([*command, "allocate", FOREVER]) as vm:
        attach = statistics.median(attach_seconds(vm.pid) for _ in range(5))
        yield Figure(f"{mode}: attach, median of 5", attach, "s", 1)
        with profiler("-F", "999", "-p", str(vm.pid)) as process:
            time.sleep(60)
            yield Figure(f"{mode}: memory after a minute at 999 Hz", peak_megabytes(process), "MB", 60)


def figures(dart: str) -> Iterator[Figure]:
    subprocess.run([dart, "compile", "exe", "-o", "loads.exe", LOADS], check=True,
                   stdout=subprocess.DEVNULL)
    yield from beside_a_sleeper(["./loads.exe"])
    yield from on_a_busy_vm("Dart JIT", [dart, "--generate-perf-events-symbols", LOADS])
    yield from on_a_busy_vm("Dart exe", ["./loads.exe"])


def main(dart: str) -> int:
    if not dart:
        sys.exit("The benchmark needs Dart: put micromamba or dart on your PATH.")
    all_met = True
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for figure in figures(dart):
            print(figure, flush=True)
            all_met &= figure.is_met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
