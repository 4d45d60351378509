"""Runs a script as the board does, under MicroPython and CPython alike."""

import io
import os
import sys

import cm55_link
from kit_modules import OUR_FOLDER


def run_file(name, namespace):
    """For boot.py and main.py, which need not exist."""
    if name in os.listdir("/"):
        with open("/" + name) as file:
            source = file.read()
        run(lambda: compile(source, name, "exec"), namespace)


def run(compiled, namespace, on_end=lambda: None):
    """Runs the code that `compiled()` gives. False if it ended with an error, which is printed."""
    try:
        try:
            exec(compiled(), namespace)
        finally:
            on_end()
    except SystemExit as leaving:
        return not any(leaving.args)
    except BaseException as error:
        if isinstance(error, KeyboardInterrupt) and cm55_link.was_interrupted:
            return True
        _print_traceback(error)
        if isinstance(error, MemoryError):
            print("The kit's heap is 64 KB.")
        return False
    return True


def _print_traceback(error):
    """Without the frames of the board's own modules, which are C on the kit."""
    printed = io.StringIO()
    sys.print_exception(error, printed)
    for line in printed.getvalue().splitlines():
        if not line.startswith('  File "' + OUR_FOLDER):
            print(line)
