import functools
import os
import pathlib
import shutil
import signal
import tempfile

import pytest

from harness import IN_GUEST, WORKLOADS, Profiler, output_of, wait_until

DARTS = os.environ.get("DART_SDKS", "").splitlines()
NODES = os.environ.get("NODES", "").splitlines()
PYTHONS = os.environ.get("PYTHONS", "").splitlines()


def pytest_sessionstart():
    if os.geteuid():
        pytest.exit("The end-to-end tests need root: run sudo make test.", returncode=1)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job has it ignored
    for name in ("SUDO_UID", "SUDO_GID"):
        os.environ.pop(name, None)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"in CI a skip is a failure: {report.longrepr[-1]}"


@pytest.fixture(autouse=True)
def remove_perf_maps():
    """PID namespaces reuse small pids, and a VM cannot replace another user's old map."""
    def perf_maps():
        return set(pathlib.Path("/tmp").glob("perf-*.map"))

    before = perf_maps()
    yield
    for path in perf_maps() - before:
        if path.is_file():
            path.unlink()


def open_folder():
    """Unlike pytest's own folders, one that a target of another user can enter."""
    with tempfile.TemporaryDirectory(prefix="vmprof-test-") as path:
        os.chmod(path, 0o755)
        yield pathlib.Path(path)


folder = pytest.fixture(open_folder, name="folder")
build_folder = pytest.fixture(open_folder, name="build_folder", scope="session")


@pytest.fixture
def profiler(folder):
    return Profiler(folder)


@pytest.fixture(scope="session")
def compile_c(build_folder):
    @functools.cache
    def build(name, *flags, compiler="gcc"):
        source = WORKLOADS / (name if "." in name else f"{name}.c")
        program = pathlib.Path(tempfile.mkdtemp(dir=build_folder)) / source.stem
        program.parent.chmod(0o755)
        output_of(compiler, "-O1", "-fno-omit-frame-pointer", "-pthread", *flags, source,
                  "-o", program)
        return program
    return build


@pytest.fixture(scope="session")
def native(compile_c):
    return compile_c("native")


@pytest.fixture(scope="session")
def named(compile_c):
    """Builds a program or library whose one busy function has the given name."""
    return lambda name, *flags, **options: compile_c("named", f"-DNAME={name}", *flags, **options)


@pytest.fixture
def make_cgroup():
    """Gives the folder of a new cgroup, and its path as a label shows it."""
    root = output_of("findmnt", "-nft", "cgroup2", "-o", "TARGET").strip()
    own = pathlib.Path("/proc/self/cgroup").read_text().split("0::")[1].strip().rstrip("/")
    top = f"{own}/vmprof-test-{os.getpid()}"

    def make(name):
        os.makedirs(f"{root}{top}/{name}", exist_ok=True)
        return f"{root}{top}/{name}", f"{top}/{name}"

    yield make
    for path, _, _ in os.walk(root + top, topdown=False):
        wait_until(lambda: "populated 0" in pathlib.Path(path, "cgroup.events").read_text())
        os.rmdir(path)


@pytest.fixture(scope="session")
def jit(compile_c):
    return compile_c("jit")


class Sdk:
    """One Dart SDK, with the workloads compiled for each of its modes on demand."""

    def __init__(self, dart, parent):
        self.dart = dart
        self.folder = pathlib.Path(tempfile.mkdtemp(dir=parent))
        self.folder.chmod(0o755)
        self.version = output_of("sh", "-c", '"$0" --version 2>&1', dart).split()[3]

    @functools.cache
    def compile(self, kind, *flags):
        ending = {"kernel": "dill", "aot-snapshot": "aot", "exe": "exe"}[kind]
        program = self.folder / f"{'flagged' if flags else 'loads'}.{ending}"
        if IN_GUEST and program.name == "loads.exe":
            return pathlib.Path(shutil.copy(f"{IN_GUEST}/loads.exe", program))
        output_of(self.dart, "compile", kind, *flags, "-o", program, WORKLOADS / "loads.dart",
                  env={**os.environ, "HOME": str(self.folder)})
        return program

    def stripped_exe(self):
        (self.folder / "symbols").mkdir(exist_ok=True)
        return self.compile("exe", "-S", self.folder / "symbols" / "loads.debug")

    def command(self, mode):
        if mode == "jit":
            return [self.dart, "--generate-perf-events-symbols", self.compile("kernel")]
        if mode == "aot":
            runtime = pathlib.Path(self.dart).resolve().with_name("dartaotruntime")
            return [runtime, self.compile("aot-snapshot")]
        return [self.compile("exe")]


def vm_fixture(name, programs, load=lambda program, folder: program):
    missing = pytest.param("", marks=pytest.mark.skip(
        reason=f"no {name}: put micromamba or that VM on your PATH"))

    @pytest.fixture(name=name, scope="session", params=programs or [missing],
                    ids=lambda program: pathlib.Path(program).parent.parent.name)
    def fixture(request, build_folder):
        return load(request.param, build_folder)
    return fixture


def pythons(*versions):
    return [python for python in PYTHONS
            if output_of(python, "-V").split()[1].startswith(versions)]


load_sdk = functools.cache(Sdk)
sdk = vm_fixture("sdk", DARTS, load_sdk)
newest_sdk = vm_fixture("newest_sdk", DARTS[:1], load_sdk)
node = vm_fixture("node", NODES)
newest_node = vm_fixture("newest_node", NODES[:1])
python = vm_fixture("python", pythons("3.13.", "3.14."))
newest_python = vm_fixture("newest_python", pythons("3.13.", "3.14.")[:1])
python_3_12 = vm_fixture("python_3_12", pythons("3.12."))
