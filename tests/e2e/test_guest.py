"""What takes a whole machine, on Debian's own kernel in QEMU."""

import re

import pytest

from harness import RELEASE, ROOT, Stack, Stacks, output_of

SCRIPT = """
    capture() { name=$1; shift; echo "== $name"; vmprof-bpf -o out.folded "$@" >log 2>&1 || cat log
                cat out.folded; }
    set_cpu() { echo $2 >/sys/devices/system/cpu/cpu$1/online; }

    set_cpu 1 0
    capture hotplug -a -- sh -ec '
        on() { cp /bin/named ./$2; taskset -c $1 ./$2 1000; }
        on 3 past_hole
        echo 1 >/sys/devices/system/cpu/cpu1/online; sleep 0.5
        on 1 came_online
        echo 0 >/sys/devices/system/cpu/cpu2/online; echo 1 >/sys/devices/system/cpu/cpu2/online
        sleep 0.5
        on 2 came_back'

    insmod /brd.ko rd_nr=1 rd_size=65536
    capture kernel -F 499 -a -- sh -c '
        for i in 1 2 3; do dd if=/dev/zero of=/dev/ram0 bs=1M count=64; done'
    capture idle -a --idle -d 1
"""


@pytest.fixture(scope="module")
def guest(named):
    output = output_of(ROOT / "tools" / "run-in-guest", RELEASE, named("alpha"), input=SCRIPT)
    print(output[-3000:])
    sections = re.split(r"^== (\w+)\n", output, flags=re.M)[1:]
    return {name: Stacks(Stack(frames.split(";"), int(count))
                         for frames, count in re.findall(r"^(.*) (\d+)$", text, re.M))
            for name, text in zip(sections[::2], sections[1::2])}


@pytest.mark.parametrize("process", ["past_hole", "came_online", "came_back"])
def test_every_cpu_is_sampled_while_it_is_online(guest, process):
    assert guest["hotplug"].under(process).share_under("main", "alpha", at_least=50) >= 0.8


def test_modules_have_names(guest):
    assert guest["kernel"].under("brd_submit_bio_[k]").total >= 10


def test_kernel_threads_are_included(guest):
    everything = Stacks(guest["kernel"] + guest["hotplug"])

    assert everything.under("kthread_[k]").share(
        lambda stack: all(frame.endswith("_[k]") for frame in stack.frames[1:]), at_least=1) == 1


def test_idle_time_is_included_only_on_request(guest):
    def is_idle(stack):
        return stack.frames[0].startswith("swapper")

    assert guest["idle"].share(is_idle, at_least=20) >= 0.5
    assert not guest["hotplug"].where(is_idle)
