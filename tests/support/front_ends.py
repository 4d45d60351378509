"""Runs a front end by itself, as NumPy or as C."""

from pathlib import Path

import numpy as np
import pytest

from helia_aot.compiler import CompileOptions, Cpu
from packager.native.program import DRIVER, start_program
from tests.support.batch import checked_compiler

CPUS = ["host", pytest.param("cortex-m55", marks=pytest.mark.qemu)]


def first_window_frames(front_end, frames):
    """Cut, or padded with silence, to the length of one window."""
    frames = np.asarray(frames, np.float32).reshape(len(frames), -1)
    needed = front_end.geometry.frames_to_first_verdict
    return np.pad(frames, ((0, max(0, needed - len(frames))), (0, 0)))[:needed]


def numpy_window(front_end, frames):
    return front_end.finish(front_end.columns(first_window_frames(front_end, frames)))


def start_strictly(front_end, compiler, revised=0):
    """As front_end_driver.c describes. A warning is an error."""
    files = front_end.code(CompileOptions("front", Cpu(compiler.cpu))).files
    files[DRIVER] = Path(__file__).with_name("front_end_driver.c").read_text()
    features = front_end.geometry.features
    flags = [f"-DWIDTH={front_end.frame_width}", f"-DFEATURES={features}", f"-DREVISED={revised}"]
    record = np.dtype((np.float32, (revised, features) if revised else (features,)))
    return start_program(files, record, compiler, [*flags, "-Wall", "-Wextra", "-Werror"])


def compiled_windows(front_end, recordings, cpu):
    """The first window of each recording. Silence between them clears the front end's buffer."""
    geometry = front_end.geometry
    revised = geometry.window * front_end.revises_window
    compiler = checked_compiler(cpu)
    step = geometry.frames_per_column
    gap = 2 * geometry.frames_to_first_column // step * step + step
    gap += -geometry.frames_to_first_column % step
    windows = []
    with start_strictly(front_end, compiler, revised) as program:
        for recording in recordings:
            frames = first_window_frames(front_end, recording)
            records = program.run(frames).records
            windows.append(records[-1] if revised else records[-geometry.window :])
            program.run(np.zeros((gap, frames.shape[1]), np.float32))
    return windows
