import re

import pytest

import true_stacks
from harness import output_of


def test_cxx_and_rust_are_demangled(profiler, native):
    stacks = profiler("--", native, "mangled", 600).stacks

    stacks.assert_right(true_stacks.native("mangled"))
    assert stacks.share_under("mangled", "shop::Basket<int>::total") >= 0.4
    assert stacks.share_under("mangled", "shop::basket::total") >= 0.4


def test_kernel_frames_stand_on_the_user_s(profiler, native):
    stacks = profiler("--", native, "read_zeros", 500).stacks

    stacks.assert_right(true_stacks.native("read_zeros"))
    assert stacks.share(lambda stack: stack.passes("main", "read", "vfs_read_[k]")) >= 0.9


def test_the_vdso_has_names(profiler, native):
    stacks = profiler("--", native, "ask_time", 500).stacks

    stacks.assert_right(true_stacks.native("ask_time"))
    assert stacks.share_under("time") >= 0.1


@pytest.mark.parametrize("flags", [["-no-pie"], ["-static"]], ids=str)
def test_other_kinds_of_executable(profiler, compile_c, flags):
    stacks = profiler("--", compile_c("native", *flags), "split", 400).stacks

    stacks.assert_right(true_stacks.native("split"))
    assert stacks.share_under("main", "split") >= 0.95


def test_a_stripped_function_is_its_file_and_offset(profiler, native, folder):
    stripped = folder / "stripped"
    output_of("strip", "-o", stripped, native)
    start, size = (int(number, 16) for number in
                   re.search(r"(\w+) (\w+) t seventy", output_of("nm", "-S", native)).groups())

    def is_in_seventy(stack):
        offset = re.fullmatch(r"stripped\+0x(\w+)", stack.frames[-1])
        return offset and start <= int(offset[1], 16) < start + size

    assert profiler("--", stripped, "split", 500).stacks.share(is_in_seventy) >= 0.6


def test_a_stack_past_the_limit_is_marked(profiler, native):
    capture = profiler("--", native, "too_deep", 400)

    capture.stacks.assert_right(true_stacks.native("too_deep"), marked=1)
    assert capture.stacks.share_under("native", "[truncated]", "descend") >= 0.95
    assert "deeper than the limit" in capture.summary
