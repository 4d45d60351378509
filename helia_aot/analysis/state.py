"""Tells state that a model is built to carry from state that must not outlive a window."""

from helia_aot.air.enums import OpType
from helia_aot.air.graph import Model, lasting_state


def carries_state(model: Model) -> bool:
    """A fused LSTM has state too, but only as working memory for the steps of one window."""
    lstms = (node for node in model.nodes if node.type == OpType.UNIDIRECTIONAL_SEQUENCE_LSTM)
    return bool({*lasting_state(model.nodes)} - {*lasting_state(lstms)})
