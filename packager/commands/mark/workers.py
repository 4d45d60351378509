"""Runs jobs on every core, each in a process that may crash, run out of memory or time out."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from helia_aot.errors import CompileError
from packager.base.errors import PackError
from packager.base.worker import call, start_worker

MEMORY_LIMIT = 4 << 30  # Of address space. Only Linux enforces it.
WALL_SECONDS_PER_CPU_SECOND = 6  # A busy computer must not fail a sound model.


@dataclass(frozen=True)
class Failure:
    problem: str


class Workers:
    """A worker is kept from job to job, since it takes a second to start."""

    def __init__(self, scratch: Path, cpu_seconds: int) -> None:
        self._scratch, self._cpu_seconds = scratch, cpu_seconds
        self._stack = ExitStack()
        self._idle: SimpleQueue[subprocess.Popen | None] = SimpleQueue()
        self._threads = ThreadPoolExecutor(count := os.cpu_count() or 1)
        for _ in range(count):
            self._idle.put(None)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._stack.close()
        self._threads.shutdown()

    def map(self, function: Callable, jobs: dict[int, tuple]) -> Iterator[tuple[int, Any]]:
        """Gives each job's key and its result or Failure, as it finishes."""
        futures = {self._threads.submit(self._run, function, job): n for n, job in jobs.items()}
        return ((futures[future], future.result()) for future in as_completed(futures))

    def _run(self, function: Callable, arguments: tuple) -> Any:
        idle = self._idle.get()
        worker = idle or self._stack.enter_context(start_worker(__name__, self._scratch))
        seconds = self._cpu_seconds * WALL_SECONDS_PER_CPU_SECOND
        try:
            return call(worker, seconds, function, arguments, self._cpu_seconds)
        except TimeoutError:
            return Failure(f"it did not finish in {self._cpu_seconds} s")
        except ChildProcessError as crash:
            return Failure(str(crash))
        finally:
            self._idle.put(worker if worker.poll() is None else None)


def answer(function: Callable, arguments: tuple, cpu_seconds: int) -> Any:
    """In the worker."""
    tempfile.tempdir = os.getcwd()  # So that the files of a worker that is killed are removed too.
    _limit(cpu_seconds)
    try:
        return function(*arguments)
    except CompileError as error:
        return Failure("; ".join(map(str, error.obstacles[:3])))
    except PackError as error:
        return Failure(error.problem)
    except MemoryError:
        return Failure("it needs too much memory")
    except Exception as error:  # Whatever one model provokes must cost only its own row.
        return Failure(f"{type(error).__name__}: {error}")


def _limit(cpu_seconds: int) -> None:
    if sys.platform == "win32":
        return
    import resource

    limits = {
        resource.RLIMIT_CPU: int(sum(os.times()[:2])) + cpu_seconds + 1,
        resource.RLIMIT_AS: MEMORY_LIMIT,
        resource.RLIMIT_CORE: 0,
    }
    for kind, limit in limits.items():
        with suppress(ValueError, OSError):  # A tighter one is in force, or macOS has none.
            resource.setrlimit(kind, (limit, resource.getrlimit(kind)[1]))
