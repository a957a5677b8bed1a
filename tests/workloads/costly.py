"""Usage: costly.py LOAD MILLISECONDS. Spends half of that CPU time on a shallow stack and half on a
deep one, or else hides its thread's state half way through. It starts and ends as costly.c does."""

import ctypes
import functools
import sys
import time

TURN_MILLISECONDS = 50


def spin(milliseconds=TURN_MILLISECONDS):
    end = time.thread_time() + milliseconds / 1000
    while time.thread_time() < end:
        for number in range(5000):
            number * number


def recurse(depth=900):
    return recurse(depth - 1) if depth > 1 else spin()


@functools.lru_cache(maxsize=0)
def memoize(depth=300):
    """Each call passes through the cache's C code, and so enters the interpreter anew."""
    return memoize(depth - 1) if depth > 1 else spin()


def take_turns(descend, milliseconds):
    for _ in range(milliseconds // TURN_MILLISECONDS // 2):
        spin()
        descend()


def replace_state(value, milliseconds):
    """The thread's key then holds what a wrong key would. The interpreter itself does not mind, as
    it has the state in a thread-local variable too."""
    libc = ctypes.PyDLL(None)
    libc.pthread_getspecific.restype = libc.PyThreadState_Get.restype = ctypes.c_void_p
    state = libc.PyThreadState_Get()
    key, = (key for key in range(32) if libc.pthread_getspecific(key) == state)
    spin(milliseconds / 2)
    libc.pthread_setspecific(key, value)
    spin(milliseconds / 2)
    libc.pthread_setspecific(key, ctypes.c_void_p(state))


LOADS = {"recurse": (take_turns, recurse), "memoize": (take_turns, memoize),
         "empty_key": (replace_state, None), "foreign_key": (replace_state, b"other data" * 100)}


def main(name, milliseconds):
    load, argument = LOADS[name]
    print("ready", flush=True)
    sys.stdin.readline()
    load(argument, int(milliseconds))
    print("done", flush=True)
    sys.stdin.read()


main(*sys.argv[1:])
