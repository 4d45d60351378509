"""Finds the model that Vela was given, since its output cannot be run or read on the desktop."""

import re
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from helia_aot.air.enums import DType, OpType
from helia_aot.air.graph import Graph, Model
from helia_aot.compiler import load_model
from packager.base.errors import InputError
from packager.base.interaction import Interaction
from packager.card.draft import Draft
from packager.card.model_file import read_tflite
from packager.engine.contract import PackOptions
from packager.outputs.npu.module import read_vela_output
from packager.outputs.npu.vela import is_vela_output

_NEED = "It gives the normalisation, the known-answer test and the virtual board's build."
_WITH_BIAS = (OpType.CONV_2D, OpType.DEPTHWISE_CONV_2D, OpType.FULLY_CONNECTED)
_LEAST_SHARE_OF_BIASES = 0.75  # Vela rewrites a few layers. Training again changes them all.


def settle_original(draft: Draft, options: PackOptions) -> Draft:
    """`draft` itself, unless its model is Vela's output and the NPU is asked for."""
    if options.npu and is_vela_output(read_tflite(draft.model)):
        original = _find_original(draft.model, options.original, draft.interaction)
        return Draft(original, draft.flags, draft.interaction, vela_output=draft.model)
    if options.original:
        raise InputError(
            "--original goes with --npu, and a MODEL that Vela has compiled", "Leave it out."
        )
    return draft


def _find_original(compiled: Path, named: Path | None, interaction: Interaction) -> Path:
    """Also checks that `compiled` suits the kit's NPU, and that it was made from the original."""
    content = read_tflite(compiled)
    graph = read_vela_output(content).model.main
    original = named or _search(compiled) or _ask(compiled, interaction)
    if not original.is_file():
        raise InputError(f"there is no file {original}", "Check the path.")
    if is_vela_output(read_tflite(original)):
        raise InputError(
            f"{original} has been through Vela too", "Give --original the model from before Vela."
        )
    if difference := _difference(load_model(read_tflite(original)), graph, content):
        raise InputError(
            f"{compiled} was not made from {original}: their {difference} differ",
            f"If you have trained again since, give --npu {original.name} itself, and bento-pack "
            "runs Vela on it. Otherwise name the right model with --original FILE.",
        )
    interaction.note(f"{compiled.name} is Vela's output. Its original is {original}.")
    return original


def _search(compiled: Path) -> Path | None:
    """Vela writes output/NAME_vela.tflite, under the folder in which it is run."""
    name = re.sub(r"(?i)_vela$", "", compiled.stem) + compiled.suffix
    folders = compiled.parent, compiled.resolve().parent.parent, Path()
    candidates = (folder / name for folder in folders)
    return next((c for c in candidates if c.is_file() and not is_vela_output(read_tflite(c))), None)


def _ask(compiled: Path, interaction: Interaction) -> Path:
    problem = f"{compiled.name} is Vela's output, and its original was not found"
    if not interaction.can_ask:
        raise InputError(problem, f"Name it with --original FILE. {_NEED}")
    interaction.note(f"{problem}. {_NEED}")
    return Path(interaction.ask("Where is the original .tflite?").strip(" '\"")).expanduser()


def _difference(original: Model, compiled: Graph, content: bytes) -> str | None:
    def ports(graph: Graph) -> list[object]:
        return [(t.dtype, t.size, t.scale, t.zero_point) for t in graph.inputs + graph.outputs]

    if ports(original.main) != ports(compiled):
        return "inputs or outputs"
    # Vela compresses the weights, but stores each bias as it is, at any alignment.
    biases = (node.optional_input(2) for node in original.nodes if node.type in _WITH_BIAS)
    whole = [b.values for b in biases if b and b.is_constant and b.dtype is not DType.FLOAT32]
    wanted = np.unique(np.concatenate([[0], *whole], axis=None).astype("<i4"))
    stored = sliding_window_view(np.frombuffer(content, np.uint8), 4).copy().view("<i4")
    return "weights" if np.isin(wanted, stored).mean() < _LEAST_SHARE_OF_BIASES else None
