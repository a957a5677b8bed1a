import re

from harness import WORKLOADS, output_of, started, wait_for_cpu_time

JDK = "/usr/lib/jvm/java-17-openjdk-amd64/bin"


def test_a_map_from_jcmd_names_the_samples_before_it(profiler, folder):
    output_of(f"{JDK}/javac", "-d", folder, WORKLOADS / "Loads.java")
    with started(f"{JDK}/java", "-XX:+PreserveFramePointer", "-cp", folder, "Loads") as java, \
            profiler.running("-p", java.pid) as it:
        wait_for_cpu_time(java.pid, 1.5)
        output_of(f"{JDK}/jcmd", java.pid, "Compiler.perfmap")
        it.terminate()
        stacks = profiler.finish(it).stacks.labelled(thread="java")

    assert stacks.share(lambda stack: stack.passes("start_thread", "JavaMain", "Interpreter")
                        and not stack.has("[truncated]") and not stack.has("[unknown]")) >= 0.98
    assert stacks.share_under("int Loads.fib(int)") >= 0.1
    assert stacks.share(lambda stack: re.search(r"Deflater\.deflateBytesBytes.*;deflate\b",
                                                ";".join(stack.frames))) >= 0.1
