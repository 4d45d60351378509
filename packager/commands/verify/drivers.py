"""The programs that `verify` runs: generated C under a driver for `replay.h`."""

from collections.abc import Sequence
from contextlib import AbstractContextManager

import numpy as np

from helia_aot.air.graph import Model, Tensor
from helia_aot.compiler import CompileOptions, Cpu, compile_model
from packager.base.rendering import render
from packager.engine.contract import FIRMWARE_MACRO, KIT_STACK_BYTES, Pack
from packager.engine.feed import FEEDS
from packager.frontends.base import FrontEnd
from packager.native.program import DRIVER, Program, start_program
from packager.native.toolchain import CORTEX_M55, Compiler

Started = AbstractContextManager[Program]


def start_front_end(front_end: FrontEnd, compiler: Compiler) -> Started:
    """An item is a frame, and a record is a column."""
    files = front_end.code(CompileOptions("front", Cpu(compiler.cpu))).files
    driver = render(__package__, "replay_front_end.c.j2", prefix="front", front_end=front_end)
    record = np.dtype((np.float32, (front_end.column_width,)))
    return start_program(files | {DRIVER: driver}, record, compiler)


def start_model(model: Model, compiler: Compiler, keep_state: bool) -> Started:
    """An item is `record_of` the model's inputs, and a record is that of its outputs."""
    module = compile_model(model, CompileOptions("tested", Cpu(compiler.cpu)))
    values = {"prefix": "tested", "graph": model.main, "keep_state": keep_state}
    files = module.files | {DRIVER: render(__package__, "replay_model.c.j2", **values)}
    return start_program(files, record_of(model.main.outputs), compiler)


def start_pack(pack: Pack, compiler: Compiler, flags: Sequence[str] = ()) -> Started:
    """An item is a frame, and a record is a verdict. The kit's core gets the kit's own stack."""
    classes = len(pack.row.labels)
    driver = render(
        __package__,
        "replay_pack.c.j2",
        name=pack.name,
        entry=pack.entry_prefix,
        width=FEEDS[pack.row.sensor].width,
        classes=classes,
    )
    files = pack.model_files | {DRIVER: driver.encode()}
    record = np.dtype((np.float32, (classes,)))
    if compiler.cpu != CORTEX_M55:
        return start_program(files, record, compiler, flags)
    flags = [*flags, f"-D{FIRMWARE_MACRO}=1"]
    return start_program(files, record, compiler, flags, KIT_STACK_BYTES)


def record_of(tensors: Sequence[Tensor]) -> np.dtype:
    return np.dtype([("", tensor.dtype.numpy, tensor.shape) for tensor in tensors])
