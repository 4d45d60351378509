"""Turns MicroPython's unix port into the kit's first core."""

import os
import sys

import cm55_link
import kit_modules
import vfs
import virtual_heap
import virtual_script
from virtual_files import BESIDE_SCRIPT, PrivateFiles

try:
    import asyncio  # noqa: F401  Before `time` is replaced: its C half reads the computer's ticks.
except ImportError:
    pass

_STDIN, _STDERR = 0, 2


def boot_to_prompt(link_descriptor, run_main):
    link = open(link_descriptor, "r+b")  # noqa: SIM115
    namespace = _boot(link, link)
    virtual_heap.shrink()
    print("[MPY] GC heap: this is the virtual board")  # Ctrl-C is held back until now.
    virtual_script.run_file("boot.py", namespace)
    if run_main:
        virtual_script.run_file("main.py", namespace)


def run_script():
    """Runs the script that the host names, and exits. Only what it prints uses standard output."""
    namespace = _boot(open(_STDIN, "rb"), open(_STDERR, "wb"))  # noqa: SIM115
    sys.path.insert(0, BESIDE_SCRIPT)
    virtual_script.run_file("boot.py", namespace)
    sys.exit(0 if virtual_script.run(_compile_script, namespace, _weigh_script) else 1)


def _weigh_script():
    """Buffers and text are no smaller on the kit, so what fits here may not fit there."""
    held_kb = virtual_heap.grow() // 1024
    if held_kb > virtual_heap.KIT_BYTES // 1024:
        note = "The script holds %d KB here, and the kit's heap is 64 KB." % held_kb
        cm55_link.call("note", note)


def _compile_script():
    """Before the heap shrinks: the source crosses the link in copies that a kit never holds."""
    free_before = virtual_heap.free_bytes()
    code = compile(*cm55_link.call("script"), "exec")
    virtual_heap.shrink(script_bytes=free_before - virtual_heap.free_bytes())
    return code


def _boot(replies, requests):
    """The working folder becomes the whole file system. Gives the namespace of `__main__`."""
    cm55_link.connect(replies, requests)
    private = PrivateFiles(vfs.VfsPosix(os.getcwd()))
    vfs.umount("/")
    vfs.mount(private, "/")
    os.chdir("/")
    kit_modules.install()
    sys.modules["gc"] = virtual_heap
    sys.path[:] = ["", ".frozen", "/lib"]
    return __import__("__main__").__dict__
