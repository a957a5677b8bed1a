"""Usage: LIBRARY FRAMES. Runs the loop of interrupted.c under so many Python frames."""

import ctypes
import sys


def left(frames: int) -> None:
    right(frames - 1)


def right(frames: int) -> None:
    if frames > 2:
        left(frames - 1)
    else:
        ctypes.PyDLL(sys.argv[1]).spin_with_few_frames()


sys.setrecursionlimit(10000)
left(int(sys.argv[2]))
