"""Measures what the profiler costs. Usage: bench.py [PART...]. Run by `sudo make bench`."""

import contextlib
import dataclasses
import os
import pathlib
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence

ROOT = pathlib.Path(__file__).resolve().parent.parent
PROFILER = str(ROOT / "build" / "vmprof-bpf")
WORKLOADS = ROOT / "tests" / "workloads"
LOADS = str(WORKLOADS / "loads.dart")
FOREVER = "3600000"
MEGABYTE = 1e6
ROOT_FUNCTIONS = r"__libc_start_|start_thread|_dl_start|_dl_init"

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
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True) as process:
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


def map_megabytes(pid: int) -> float:
    return sum(proc_numbers(pid, "fdinfo/*", r"^map_type:(?:.*\n)+?memlock:\s+(\d+)")) / MEGABYTE


def resident_megabytes(pid: int) -> float:
    return sum(proc_numbers(pid, "status", r"^VmRSS:\s+(\d+)")) * 1024 / MEGABYTE


def peak_megabytes(process: Process) -> float:
    """Ends the profiler, so that writing its files counts too. BPF maps are added."""
    maps = map_megabytes(process.pid)
    process.terminate()
    peak_kilobytes: int = os.wait4(process.pid, 0)[2].ru_maxrss
    return peak_kilobytes * 1024 / MEGABYTE + maps


def build(name: str) -> str:
    subprocess.run(["gcc", "-O1", "-fno-omit-frame-pointer", "-pthread", "-o", name,
                    WORKLOADS / f"{name}.c"], check=True)
    return f"./{name}"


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
    with target([*command, FOREVER]) as vm:
        attach = statistics.median(attach_seconds(vm.pid) for _ in range(5))
        yield Figure(f"{mode}: attach, median of 5", attach, "s", 1)
        with profiler("-F", "999", "-p", str(vm.pid)) as process:
            time.sleep(60)
            peak = peak_megabytes(process)
        yield Figure(f"{mode}: memory after a minute at 999 Hz", peak, "MB", 60)


def find_vm(name: str) -> str:
    found = subprocess.run([ROOT / "tools" / "find-vm", name], check=True, text=True,
                           stdout=subprocess.PIPE).stdout.strip()
    return found or sys.exit(f"This needs {name}: put micromamba or {name} on your PATH.")


def vm_costs() -> Iterator[Figure]:
    dart = find_vm("dart")
    subprocess.run([dart, "compile", "exe", "-o", "loads.exe", LOADS], check=True,
                   stdout=subprocess.DEVNULL)
    yield from beside_a_sleeper(["./loads.exe"])
    yield from on_a_busy_vm("Dart JIT", [dart, "--generate-perf-events-symbols", LOADS, "allocate"])
    yield from on_a_busy_vm("Dart exe", ["./loads.exe", "allocate"])
    yield from on_a_busy_vm("Node", [find_vm("node"), "--perf-basic-prof",
                                     "--interpreted-frames-native-stack",
                                     str(WORKLOADS / "loads.js"), "allocate"])
    yield from on_a_busy_vm("CPython", [find_vm("python"), str(WORKLOADS / "loads.py"),
                                        "call_back"])
    yield from on_a_busy_vm("Example VM", [str(ROOT / "build" / "tinyvm")])


def among_processes(count: int) -> tuple[float, float]:
    """Each works 0.5 ms in every 250, so that 500 of them keep a CPU busy."""
    with contextlib.ExitStack() as running:
        native = build("native")
        for _ in range(count):
            running.enter_context(target([native, "trickle", FOREVER]))
        with profiler("-a") as process:
            time.sleep(20)
            return cpu_percent(process.pid, 20), peak_megabytes(process)


def many_processes() -> Iterator[Figure]:
    few_cpu, few_memory = among_processes(50)
    cpu, memory = among_processes(500)
    yield Figure("500 processes at 99 Hz: CPU", cpu, "%", 0.5)
    yield Figure("500 processes at 99 Hz: memory", memory, "MB", 100)
    yield Figure("500 processes against 50: CPU", cpu / few_cpu, "x", 10)
    yield Figure("500 processes against 50: memory", memory / few_memory, "x", 10)


def growth(name: str, readings: Sequence[float]) -> Iterator[Figure]:
    """Compares the last fifth of a run with the second, as the first is its warm-up."""
    fifth = len(readings) // 5
    early, late = statistics.median(readings[fifth:2 * fifth]), statistics.median(readings[-fifth:])
    yield Figure(f"{name}: resident at the end", late, "MB", 100)
    yield Figure(f"{name}: growth", late - early, "MB", 2)


def watch_memory(pid: int, while_running: Process) -> list[float]:
    readings = []
    while while_running.poll() is None:
        readings.append(resident_megabytes(pid))
        time.sleep(0.1)
    return readings


def map_churn() -> Iterator[Figure]:
    with target([build("jit"), "wait", "-", "churn", "5000000"]) as jit, \
            profiler("-p", str(jit.pid)) as process:
        assert jit.stdin
        jit.stdin.close()
        yield from growth("5 million perf-map lines", watch_memory(process.pid, jit))


def process_churn() -> Iterator[Figure]:
    """Every run is of a new file, which then execs another program."""
    loop = f"while :; do cp {build('named')} new; ./new 10 /bin/ls / >/dev/null; rm new; done"
    with profiler("-a", "--every", "10", "--keep", "2") as process, \
            subprocess.Popen(["timeout", "600", "sh", "-c", loop], text=True) as churn:
        yield from growth("Ten minutes of process churn", watch_memory(process.pid, churn))


def summary_of(*arguments: str) -> str:
    return subprocess.run([PROFILER, "-F", "999", "-o", "out.folded", *arguments], check=True,
                          stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True).stderr


def perf_reaches_root(mode: str, command: Sequence[str]) -> float:
    subprocess.run(["perf", "record", "-q", "--no-buildid-cache", "-e", "cpu-clock", "-F", "999",
                    "--call-graph", mode, "--", *command], check=True, stdout=subprocess.DEVNULL,
                   stderr=subprocess.DEVNULL)
    samples = subprocess.run(["perf", "script", "--no-inline", "-F", "comm,ip,sym"], check=True,
                             capture_output=True, text=True).stdout.strip().split("\n\n")
    return 100 * sum(bool(re.search(ROOT_FUNCTIONS, sample)) for sample in samples) / len(samples)


def whole_stacks() -> Iterator[Figure]:
    for line in (WORKLOADS / "programs.txt").read_text().splitlines():
        name, script = line.split(": ", 1)
        command = ["sh", "-c", script, str(WORKLOADS)]
        summary_of("--", *command)
        stacks = [line.rsplit(" ", 1) for line in open("out.folded", encoding="utf-8")]
        whole = sum(int(count) for stack, count in stacks
                    if re.search(ROOT_FUNCTIONS, stack) and ";[truncated]" not in stack)
        share = 100 * whole / sum(int(count) for _, count in stacks)
        beside = ", ".join(f"{mode} {100 - perf_reaches_root(mode, command):.1f}%"
                           for mode in ("fp", "dwarf"))
        yield Figure(f"{name}: short of the root (perf {beside})", 100 - share, "%", 1)


def unwinding_costs() -> Iterator[Figure]:
    loop = "print('ready', flush=True)\nwhile True: sorted(str(i * i) for i in range(1000))"
    with target(["/usr/bin/python3", "-c", loop]) as python:
        log = summary_of("-p", str(python.pid), "-d", "10", "--every", "5")
    total, helped = re.findall(r"\((\d+) samples, .* (\d+) unwound in user space", log)[-1]
    yield Figure("Warm Python loop: ticks that need user space", 100 * int(helped) / int(total),
                 "%", 1)

    with profiler("-F", "999", "-a") as process:
        subprocess.run(["g++", "-O2", "-c", WORKLOADS / "templates.cc"], check=True)
        yield Figure("C++ compile at 999 Hz: memory", peak_megabytes(process), "MB", 100)


PARTS = {"vms": vm_costs, "roots": whole_stacks, "unwinding": unwinding_costs,
         "processes": many_processes, "map-churn": map_churn,
         "process-churn": process_churn}


def main(parts: Sequence[str]) -> int:
    if os.getpid() != 1:  # so that -a sees only what is started here
        os.execvp("unshare", ["unshare", "--pid", "--kill-child", "--mount-proc", sys.executable,
                              "-B", *sys.argv])
    if not set(parts) <= set(PARTS):
        sys.exit(f"The parts are: {' '.join(PARTS)}")
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    all_met = True
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for part in parts or PARTS:
            for figure in PARTS[part]():
                print(figure, flush=True)
                all_met &= figure.is_met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
