"""The files of each program that `verify` runs: generated C, and a driver for `replay.h`."""

from collections.abc import Sequence

import numpy as np

from helia_aot.air.graph import Model, Tensor
from helia_aot.compiler import CompileOptions, Cpu, compile_model
from packager.base.rendering import render
from packager.engine.contract import Pack
from packager.engine.feed import FEEDS
from packager.frontends.base import FrontEnd

DRIVER = "replay-driver.c"  # No generated file's name has a hyphen.


def front_end_files(front_end: FrontEnd, features: int, revised: int = 0) -> dict[str, str]:
    """Records are columns or, with `revised`, windows of that many revised columns."""
    width = FEEDS[front_end.sensor].width
    values = {"prefix": "front", "width": width, "features": features, "revised": revised}
    driver = render(__package__, "replay_front_end.c.j2", **values)
    return {**front_end.files("front"), DRIVER: driver}


def model_files(model: Model, cpu: str, keep_state: bool) -> dict[str, str]:
    """An item is `record_of` the model's inputs, and a record is that of its outputs."""
    options = CompileOptions("tested", Cpu(cpu))
    driver = render(
        __package__,
        "replay_model.c.j2",
        prefix=options.prefix,
        graph=model.main,
        keep_state=keep_state,
    )
    return {**compile_model(model, options).files, DRIVER: driver}


def record_of(tensors: Sequence[Tensor]) -> np.dtype:
    return np.dtype([("", tensor.dtype.numpy, tensor.shape) for tensor in tensors])


def pack_files(pack: Pack) -> dict[str, bytes | str]:
    driver = render(
        __package__,
        "replay_pack.c.j2",
        name=pack.name,
        entry=pack.entry_prefix,
        width=FEEDS[pack.row.sensor].width,
        classes=len(pack.row.labels),
    )
    files = {name: data for name, data in pack.files.items() if name != f"{pack.name}_register.c"}
    return {**files, DRIVER: driver}
