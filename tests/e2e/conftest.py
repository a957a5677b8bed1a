import functools
import os
import pathlib
import tempfile

import pytest

from harness import WORKLOADS, Profiler, output_of, wait_until

DARTS = os.environ.get("DART_SDKS", "").splitlines()
NO_DART = pytest.mark.skip(reason="no Dart: put micromamba or dart on your PATH")


def pytest_sessionstart():
    if os.geteuid():
        pytest.exit("The end-to-end tests need root: run sudo make test.", returncode=1)
    for name in ("SUDO_UID", "SUDO_GID"):
        os.environ.pop(name, None)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"in CI a skip is a failure: {report.longrepr[-1]}"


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


def sdk_fixture(name, darts):
    @pytest.fixture(name=name, scope="session", params=darts or [pytest.param("", marks=NO_DART)],
                    ids=lambda dart: pathlib.Path(dart).parent.parent.name)
    def fixture(request, build_folder):
        return load_sdk(request.param, build_folder)
    return fixture


load_sdk = functools.cache(Sdk)
sdk = sdk_fixture("sdk", DARTS)
newest_sdk = sdk_fixture("newest_sdk", DARTS[:1])
