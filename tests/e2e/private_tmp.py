"""VMs write their perf maps to /tmp by pid, and PID namespaces reuse small pids. So each test
process has a /tmp of its own, where it meets no other's maps and can remove all that it finds."""

import contextlib
import ctypes
import os
import pathlib

TMP = pathlib.Path("/tmp")
CLONE_NEWNS, MS_BIND, MS_REC, MS_PRIVATE, MNT_DETACH = 0x20000, 0x1000, 0x4000, 0x40000, 2


def call(function, *arguments):
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments):
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")


def mount(source, target, flags):
    call("mount", os.fsencode(source), os.fsencode(target), None, ctypes.c_ulong(flags), None)


def folders_in_tmp(paths):
    """The entries of /tmp through which the paths lead."""
    spellings = [spell(path) for path in paths for spell in (os.path.abspath, os.path.realpath)]
    return {TMP / path.parts[2] for path in map(pathlib.Path, spellings) if TMP in path.parents}


@contextlib.contextmanager
def private_tmp(folder, keeping):
    """Makes `folder` the /tmp of this process and its children. The paths to keep still work."""
    call("unshare", CLONE_NEWNS)
    mount("none", "/", MS_REC | MS_PRIVATE)
    kept = {path: os.open(path, os.O_PATH) for path in folders_in_tmp(keeping) if path.is_dir()}
    os.chmod(folder, 0o1777)
    mount(folder, TMP, MS_BIND)
    try:
        for path, descriptor in kept.items():
            path.mkdir()
            mount(f"/proc/self/fd/{descriptor}", path, MS_BIND | MS_REC)
            os.close(descriptor)
        yield
    finally:
        call("umount2", bytes(TMP), MNT_DETACH)
