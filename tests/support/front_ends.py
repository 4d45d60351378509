"""Runs a front end by itself, as NumPy or as C."""

from dataclasses import replace

import numpy as np
import pytest

from packager.commands.verify.drivers import front_end_files
from packager.commands.verify.programs import start_program
from packager.native import toolchain
from tests.support.batch import SANITIZERS

CPUS = ["host", pytest.param("cortex-m55", marks=pytest.mark.qemu)]


def first_window_frames(front_end, frames):
    """Cut, or padded with silence, to the length of one window."""
    frames = np.asarray(frames, np.float32).reshape(len(frames), -1)
    needed = front_end.geometry.frames_to_first_verdict
    return np.pad(frames, ((0, max(0, needed - len(frames))), (0, 0)))[:needed]


def numpy_window(front_end, frames):
    return front_end.finish(front_end.columns(first_window_frames(front_end, frames)))


def compiled_windows(front_end, recordings, cpu):
    """The first window of each recording. Silence between them clears the front end's buffer."""
    geometry = front_end.geometry
    revised = geometry.window * front_end.revises_window
    shape = (revised, geometry.features) if revised else (geometry.features,)
    compiler = toolchain.find_compiler(cpu)
    if cpu == "host":
        compiler = replace(compiler, command=(*compiler.command, *SANITIZERS), compile_flags=())
    files = front_end_files(front_end, geometry.features, revised)
    step = geometry.frames_per_column
    gap = 2 * geometry.frames_to_first_column // step * step + step
    gap += -geometry.frames_to_first_column % step
    windows, flags = [], ["-Wall", "-Wextra", "-Werror"]
    with start_program(files, np.dtype(("f4", shape)), compiler, flags) as program:
        for recording in recordings:
            frames = first_window_frames(front_end, recording)
            records = program.run(frames).records
            windows.append(records[-1] if revised else records[-geometry.window :])
            program.run(np.zeros((gap, frames.shape[1]), np.float32))
    return windows
