"""Targets that would cost the profiler any amount of work or memory, but for its budgets."""

import os
import pathlib
import re
import tempfile

import pytest

import true_stacks
from harness import RELEASE, is_marked, started
from truth import like

EMBEDDED_SIZE = 64 << 10
MIB = 1 << 20
PASSED = "passed the limit of"
COUNTING = true_stacks.c_program(("count_down",))


@pytest.fixture(scope="module")
def greedy(compile_c):
    return compile_c("greedy")


@pytest.fixture(scope="module")
def library(compile_c):
    return compile_c("greedy", "-DLIBRARY", "-shared", "-fPIC", "-nostdlib",
                     "-Wl,-e,count_down,--build-id=none").read_bytes()


def test_thousands_of_libraries_are_within_the_budget(profiler, greedy, library):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as in_memory:
        for index in range(5000):
            pathlib.Path(in_memory, f"{index}.so").write_bytes(library)
        with started(greedy, "libraries", in_memory, 5000) as target:
            capture = profiler.attach(target.pid, seconds=0.5, binary=RELEASE)

    assert PASSED not in capture.summary
    capture.stacks.assert_right(COUNTING)
    assert capture.stacks.share_under("main", "count_down") >= 0.98


def test_the_search_for_a_vm_that_is_not_there_is_cut_short(profiler, compile_c):
    with started(compile_c("greedy", "-DLIKE_DART", "-rdynamic"), "anonymous", "-", 200) as target:
        capture = profiler("-d", 1, "-p", target.pid, binary=RELEASE)

    assert f"Process {target.pid} {PASSED} 128 MiB searched for a VM" in capture.summary
    capture.stacks.assert_right(COUNTING, at_least=20)


@pytest.fixture
def archive(library, folder):
    """An ELF file that holds twelve more, as a Dart executable holds its snapshot."""
    path = folder / "archive"
    path.write_bytes(library.ljust(EMBEDDED_SIZE, b"\0") * 13)
    return path


def test_the_holes_of_a_file_with_embedded_libraries_cost_nothing(profiler, greedy, archive):
    os.truncate(archive, 1024 * MIB)
    with started(greedy, "embedded", archive, 12) as target:
        capture = profiler.attach(target.pid, seconds=0.4)

    assert PASSED not in capture.summary
    capture.stacks.assert_right(COUNTING)
    assert capture.stacks.share_under("main", "count_down") >= 0.98


def test_copies_of_embedded_libraries_stop_at_their_limit(profiler, greedy, archive):
    with archive.open("ab") as file:
        file.write(b"x" * 40 * MIB)
    with started(greedy, "embedded", archive, 12) as target:
        capture = profiler.attach(target.pid, seconds=0.5)

    assert f"Process {target.pid} {PASSED} 256 MiB of ELF files embedded" in capture.summary
    assert capture.stacks.share_under("main", "count_down") == pytest.approx(6 / 12, abs=0.15)
    # The others have no unwind rules either, so their callers are a guess.
    assert capture.stacks.where(lambda stack: stack.frames[-1].startswith("archive+")).share(
        is_marked) == 1
    capture.stacks.assert_right(COUNTING | true_stacks.c_program((like(r"archive\+0x\w+"),)),
                                marked=0.65)


def write_long_names(file):
    for index in range(300 * 1024):
        file.write(b"%x 10 %s\n" % (0x1000 + 16 * index, b"n" * 1000))


@pytest.mark.parametrize("grow, limit", [
    (lambda file: file.truncate(1 << 40), "over 1 GiB unread"),
    (lambda file: file.truncate(512 * MIB), "a line of over 1 MiB"),
    (write_long_names, "256 MiB of names for generated code"),
], ids=["vast", "sparse", "long names"])
def test_a_perf_map_is_read_only_up_to_its_limits(profiler, jit, grow, limit):
    with started(jit, "append", "@ early\n", "wait", "-", "run", 600000) as target:
        with pathlib.Path(f"/tmp/perf-{target.pid}.map").open("ab") as file:
            grow(file)
        print(file=target.stdin, flush=True)
        capture = profiler.attach(target.pid, seconds=0.3, binary=RELEASE)

    assert re.search(rf"\b{target.pid}\b.*{limit}", capture.summary)
    capture.stacks.assert_right(true_stacks.jit("early", "[unknown]"))
