"""Recognises what people bring in place of a .tflite file, and operators that are not LiteRT's."""

import re

from helia_aot.errors import Obstacle, Unsupported

_FROM_KERAS = (
    "Convert it: open('model.tflite', 'wb').write("
    "tf.lite.TFLiteConverter.from_keras_model(keras.models.load_model(PATH)).convert())"
)
_FROM_TORCH = "Convert the model to .tflite with litert-torch (formerly ai-edge-torch)."
_FROM_SCIKIT_LEARN = (
    "It was not loaded, since that can run any code. A scikit-learn model has no .tflite form: "
    "train a small Keras network on the same features."
)
_DOWNLOAD = "Download the raw file."

# The first pattern that matches the start of a file says what it is, and the way out.
_FORMATS = [
    (rb"\Z", "empty", "Copy or export it again."),
    (rb"version https://git-lfs", "a Git LFS pointer", f"Run `git lfs pull`. Or: {_DOWNLOAD}"),
    (rb"\x89HDF", "a Keras .h5 file", _FROM_KERAS),
    (rb"PK\x03\x04.{26}(metadata|config)\.json", "a .keras file", _FROM_KERAS),
    (rb"PK\x03\x04.{26}[^\0]*data\.pkl|\x80\x02\x8a", "a PyTorch file", _FROM_TORCH),
    (rb"\x80[\x02-\x05]|\x78[\x01\x5e\x9c\xda]", "a pickle or joblib file", _FROM_SCIKIT_LEARN),
    (
        rb"PK\x03\x04",
        "a zip archive or a .keras file",
        f"Unzip the .tflite file in it. For a .keras file: {_FROM_KERAS}",
    ),
    (
        rb"\x08\x01\x12[\x80-\xff]",
        "a TensorFlow SavedModel",
        "Convert its folder with tf.lite.TFLiteConverter.from_saved_model().",
    ),
    (
        rb"\x08[\x01-\x1f][\x12\x1a\x22\x28\x32\x3a]",
        "an ONNX (.onnx) file",
        "Convert it to .tflite with onnx2tf, or export .tflite from the model's own framework.",
    ),
    (rb"(?i)\W*(!doctype html|html)", "a web page", _DOWNLOAD),
    (
        rb".*0x54,\s*0x46,\s*0x4[cC],\s*0x33",
        "a model written out as a C array",
        "Give the .tflite file that the array was made from.",
    ),
]


def not_a_model(content: bytes) -> Obstacle:
    for pattern, kind, advice in _FORMATS:
        if re.match(pattern, content[:4096], re.DOTALL):
            return Obstacle("the file", f"it is {kind}, not a .tflite model", advice)
    problem = f"it is not a .tflite model (it starts with {content[:8]!r})"
    return Obstacle("the file", problem, "Give the model's .tflite file.")


# By the start of the custom operator's name.
_OTHER_NPUS = {"edgetpu-custom-op": "Google's Edge TPU", "Neutron": "NXP's Neutron NPU"}


def unknown_operator(name: str, is_custom: bool) -> Unsupported:
    plug_in = "add the operator with a plug-in (see docs/adding-an-operator.md)"
    if name == "ethos-u":
        return Unsupported(
            "Vela has compiled this file for the Ethos-U NPU, and the CPU cannot run it",
            "Use --npu with add-model, pack or compile. Or give the .tflite file from before Vela.",
        )
    if npu := next((npu for start, npu in _OTHER_NPUS.items() if name.startswith(start)), None):
        return Unsupported(
            f"this file was compiled for {npu}, and only that can run it",
            "Give the .tflite file from before that step.",
        )
    if name.startswith("Flex"):
        return Unsupported(
            "it is a Select-TF (Flex) operator, which needs all of TensorFlow",
            "Replace the layer, so that the model converts without SELECT_TF_OPS.",
        )
    if is_custom:
        return Unsupported(
            "it is a custom operator that the compiler does not know",
            f"Leave that step out of the model, or {plug_in}.",
        )
    if name in ("WHERE", "UNIQUE") or name.startswith("NON_MAX_SUPPRESSION"):
        return Unsupported(
            "the shape of its result depends on the data",
            "Use a layer with a fixed shape, such as the three-argument where().",
        )
    return Unsupported("there is no kernel for this operator", f"Replace the layer, or {plug_in}.")
