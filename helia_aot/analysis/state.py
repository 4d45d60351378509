"""Tells state that a model is built to carry from state that must not outlive a window."""

from helia_aot.air.graph import Model, lasting_state
from helia_aot.air.op_kinds import FUSED_RECURRENT


def carries_state(model: Model) -> bool:
    recurrent = (node for node in model.nodes if node.type in FUSED_RECURRENT)
    return bool({*lasting_state(model.nodes)} - {*lasting_state(recurrent)})
