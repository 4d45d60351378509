"""A function that may crash or never end, called in a process of its own."""

import os
import pickle
import signal
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from threading import Timer
from typing import Any

from packager.base import processes


def start_worker(module: str, cwd: Path | None = None) -> AbstractContextManager[Popen]:
    """A process in which `call` reaches the function `answer` of `module`."""
    code = f"from {__name__} import serve; from {module} import answer; serve(answer)"
    # -P keeps the working folder, which may hold anyone's files, off the import path.
    command = [sys.executable, "-P", "-c", code]
    path = [str(Path(__file__).parents[2]), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    env = os.environ | {"PYTHONPATH": os.pathsep.join(filter(os.path.isabs, path))}
    return processes.running(command, cwd=cwd, env=env, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)


def call(worker: Popen, seconds: float, *arguments: object) -> Any:
    """If the worker gives no answer, raises TimeoutError or, after a crash, ChildProcessError."""
    assert worker.stdout
    deadline, alarm = time.monotonic() + seconds, Timer(seconds, worker.kill)
    alarm.start()
    try:
        processes.send(worker, pickle.dumps(arguments))
        return pickle.load(worker.stdout)
    except (EOFError, ValueError, pickle.UnpicklingError):
        status = worker.wait()
        if status == -getattr(signal, "SIGXCPU", 0) or time.monotonic() >= deadline:
            raise TimeoutError from None
        raise ChildProcessError(f"it crashed with status {status}") from None
    finally:
        alarm.cancel()


def serve(answer: Callable) -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints must stay out of the answers.
    while True:
        pickle.dump(answer(*pickle.load(sys.stdin.buffer)), answers)
        answers.flush()
