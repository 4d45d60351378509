"""The names that the user gave to a model's outputs, which the converter keeps in a signature."""

from pathlib import Path

import tflite

from helia_aot.converters.litert.reader import DAMAGE
from packager.card.model_file import read_tflite

_MAX_OUTPUTS = 256


def signature_names(model: Path) -> dict[int, str]:
    """By the output's position. The compiler never reads a signature, so it may be damaged."""
    try:
        root = tflite.Model.GetRootAs(read_tflite(model))
        if not root.SignatureDefsLength():
            return {}
        signature, tensors = root.SignatureDefs(0), root.Subgraphs(0).OutputsAsNumpy().tolist()
        outputs = map(signature.Outputs, range(min(signature.OutputsLength(), _MAX_OUTPUTS)))
        return {tensors.index(output.TensorIndex()): output.Name().decode() for output in outputs}
    except DAMAGE:
        return {}
