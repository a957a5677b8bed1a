import re

import pytest

import true_stacks
from harness import IN_GUEST, RELEASE, WORKLOADS, Stack, is_whole, started
from truth import OTHERS

LOADS = WORKLOADS / "loads.py"
MAIN = "<module>", "main", "repeat"


@pytest.fixture
def attach(profiler):
    def capture(python, load, *arguments, flags=(), samples=1000, **options):
        rate = 999 if IN_GUEST or load == "descend" else 1999
        with started(python, *flags, LOADS, load, 60000) as target:
            return profiler.attach(target.pid, *arguments, seconds=samples / rate, rate=rate,
                                   **options)
    return capture


def line_of(text):
    return 1 + [text in line for line in LOADS.read_text().splitlines()].index(True)


@pytest.mark.parametrize("load, functions, between", [
    ("compute", ["compute"], ["compute", "fib"]),
    ("compress", ["compress"], ["compress", "[GIL released]", "deflate"]),
    ("compress_harder", ["compress_harder", "compress"],
     ["compress_harder", "compress", "[GIL released]", "lzma_code"]),
    ("collect", ["collect"], ["collect", "[GC]", "gc_collect"]),
    ("call_back", ["call_back", "compare"], ["call_back", "list_sort_impl", "compare", "fib"]),
    ("generate", ["generate", "numbers"], ["generate", "builtin_sum", "numbers", "fib"]),
    ("construct", ["construct", "Größe.__init__", "Größe.数"], ["Größe.数", "fib"]),
    ("descend", ["descend"] * 901, ["descend"] * 901 + ["fib"]),
], ids=lambda value: value if isinstance(value, str) else "")
def test_python_frames_stand_among_the_native_ones(attach, python, load, functions, between):
    capture = attach(python, load, binary=RELEASE)
    stacks = capture.stacks.labelled(vm="cpython")

    assert re.search(r"VM: CPython 3\.1[34]\.\d+, process", capture.summary)
    stacks.assert_right(true_stacks.python(*functions))
    assert stacks.share(lambda stack: Stack(
        [frame.split(".lto_priv")[0] for frame in stack.frames], 1).passes(*between)) >= 0.7
    assert stacks.share_under("__init__") == 0
    assert stacks.share_under("_PyEval_EvalFrameDefault") <= 0.02


def test_frames_have_their_file_and_line(attach, python):
    stacks = attach(python, "compress").stacks.under("deflate")
    expected = [("<module>", "main(*sys"), ("main", "repeat(globals"), ("repeat", "        load()"),
                ("compress", "zlib.compress")]

    assert stacks.share(lambda stack: [line for line in stack.lines if line[1] == "loads.py"] == [
        (name, "loads.py", line_of(text)) for name, text in expected]) == 1


def test_each_thread_has_its_own_frames_and_tag(attach, python):
    stacks = attach(python, "threads", samples=2000).stacks

    in_thread = *true_stacks.THREAD_START, OTHERS, "Thread.run", OTHERS, "repeat"
    stacks.assert_right(true_stacks.python("compute")
                        | true_stacks.python("compress", root=in_thread))
    assert stacks.under("deflate").share(lambda stack: stack.passes(
        "start_thread", "Thread.run", "repeat", "compress", "[GIL released]")) >= 0.98
    stacks.under("fib").labelled(vm_tag="Python").assert_right(true_stacks.python("compute"))


def test_a_collection_that_waits_in_a_finaliser_tags_no_other_thread(attach, python):
    assert attach(python, "finaliser").stacks.share_under("[GC]") == 0


def test_a_reused_code_object_takes_no_old_name(attach, python):
    stacks = attach(python, "reuse").stacks

    assert stacks.under("compute").share_under("reuse", "first", "compute") == 1
    assert stacks.under("construct").share_under("reuse", "other", "construct", at_least=20) == 1


def test_names_outlast_a_brief_process(profiler, python):
    stacks = profiler("--", "sh", "-c", 'for i in $(seq 10); do "$@"; done', "sh", python, LOADS,
                      "compute", 60, binary=RELEASE).stacks

    assert stacks.under("compute").total >= 500 and not stacks.under("[unknown]")


def test_trampolines_do_not_repeat_frames(attach, python):
    stacks = attach(python, "compress", flags=["-X", "perf"]).stacks

    stacks.assert_right(true_stacks.python("compress"))


def test_frame_pointers_alone_still_give_the_python_frames(attach, python):
    stacks = attach(python, "compress", "--unwind", "fp").stacks

    stacks.assert_right(true_stacks.python("compress"), marked=1)
    assert stacks.share_under("[truncated]", *MAIN, "compress") >= 0.98


def test_an_unknown_version_gets_native_stacks_and_a_message(attach):
    capture = attach("/usr/bin/python3", "compress")

    assert re.search(r"it is CPython 3\.11\.\d+, and only .* native stacks only", capture.summary)
    assert capture.stacks.share(lambda stack: is_whole(stack) and stack.has("deflate")) >= 0.9


@pytest.mark.parametrize("load, functions", [("compute", ["compute", "fib"]),
                                             ("compress", ["compress", "zlib_compress"])])
def test_3_12_is_named_by_its_perf_map(attach, python_3_12, load, functions):
    stacks = attach(python_3_12, load, flags=["-X", "perf"], binary=RELEASE).stacks

    assert "-X perf" in attach(python_3_12, load, samples=200).summary
    # Here the interpreter's own frames stand between each two of fib, which is 20 calls deep.
    stacks.assert_right(true_stacks.python(load, *["fib"] * 20))
    assert stacks.share(lambda stack: is_whole(stack)
                        and stack.passes("Py_RunMain", *MAIN, *functions)) >= 0.98
