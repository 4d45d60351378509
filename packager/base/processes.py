"""Child processes that end with this one, even when it is killed."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

Command = Sequence[str | Path]

GRACE_SECONDS = 1  # Lets make delete half-written files, and a flasher release its probe.

# Leads the child's process group. Its input closes when we die, however we die.
_GUARD = f"trap '' TERM; read line; kill -TERM 0; sleep {GRACE_SECONDS}; kill -KILL 0"


@contextmanager
def running(command: Command, **options: Any) -> Iterator[subprocess.Popen]:
    """Starts `command` with `Popen`'s options, and on leaving ends it and all that it started."""
    options.setdefault("stdin", subprocess.DEVNULL)
    if sys.platform == "win32":
        with subprocess.Popen(command, **options) as child:
            try:
                yield child
            finally:
                if child.poll() is None:
                    kill = ["taskkill", "/F", "/T", "/PID", str(child.pid)]
                    subprocess.run(kill, capture_output=True, check=False)
    else:
        with (
            _guarded_group() as group,
            subprocess.Popen(command, process_group=group, **options) as child,
        ):
            try:
                yield child
            finally:
                if child.poll() is None:
                    os.killpg(group, signal.SIGTERM)
                    with suppress(subprocess.TimeoutExpired):
                        child.wait(GRACE_SECONDS)
                    child.kill()


def run(command: Command, timeout: float | None = None, **options: Any) -> tuple[int, str]:
    """Runs `command` to its end. Gives its exit status, and its output and errors as one text."""
    with running(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options) as child:
        output, _ = child.communicate(timeout=timeout)
    return child.returncode, output.decode(errors="replace")


def send(child: subprocess.Popen, data: bytes) -> None:
    """Writes to the child's input, past any buffer. If it has gone, reading from it will show."""
    assert child.stdin
    left = memoryview(data)
    with suppress(OSError, ValueError):
        while left:
            left = left[os.write(child.stdin.fileno(), left) :]


@contextmanager
def _guarded_group() -> Iterator[int]:
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        ["/bin/sh", "-c", _GUARD],
        stdin=subprocess.PIPE,
        stdout=quiet,
        stderr=quiet,
        process_group=0,
    ) as guard:
        try:
            yield guard.pid
        finally:
            # macOS refuses to signal a group that holds only the dead.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(guard.pid, signal.SIGKILL)
