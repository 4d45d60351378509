"""Loads a Keras file and converts it. As a program, it takes the file and where to put the result.

It imports nothing of this package, and TensorFlow only once the file is known to be safe.
"""

import json
import re
import sys
import zipfile
from collections.abc import Iterator
from contextlib import redirect_stdout
from io import BytesIO, StringIO
from pathlib import Path
from typing import Any

ALLOW_CODE, UNROLL = "--allow-code", "--unroll"
FAILED, CARRIES_CODE = 1, 3

# Keras makes objects from any module that a file names, and these hold only layers and settings.
_PLAIN_MODULE = re.compile(
    r"builtins|(tf_)?keras(\.src)?(\.(layers|models|engine|ops|initializers|regularizers|"
    r"constraints|activations|mixed_precision|dtype_policies|legacy\.layers)(\.\w+)*)?"
)
_RUNS_CODE = ("Lambda", "__lambda__", "TFSMLayer", "TorchModuleWrapper", "JaxLayer", "FlaxLayer")
_NAMES_A_FILE = ("vocabulary", "filepath")
_DROPPED_IN_KERAS_3 = {  # Keras 2 saved these settings at their defaults, and Keras 3 refuses them.
    **dict.fromkeys(("LSTM", "GRU", "SimpleRNN"), ("time_major", False)),
    **dict.fromkeys(("DepthwiseConv1D", "DepthwiseConv2D", "Conv2DTranspose"), ("groups", 1)),
}


def convert(model: Any) -> bytes:
    """To float32, with a batch of one: only then does a recurrent layer become plain operators."""
    import keras
    import tensorflow as tf

    inputs = [keras.Input(x.shape[1:], 1, x.dtype, name=x.name) for x in model.inputs]
    one_at_a_time = keras.Model(inputs, model(inputs if inputs[1:] else inputs[0]))
    converter = tf.lite.TFLiteConverter.from_keras_model(one_at_a_time)
    if any(None in x.shape for x in inputs):  # A loop over an open axis needs TensorFlow's lists.
        converter.target_spec.supported_ops.add(tf.lite.OpsSet.SELECT_TF_OPS)
        converter._experimental_lower_tensor_list_ops = False
    with redirect_stdout(StringIO()):
        return converter.convert()


def reason_for(error: Exception) -> str:
    return next(iter(str(error).strip().splitlines()), type(error).__name__)[:300]


def _code_in(source: Path) -> Iterator[str]:
    """Whatever would run code or read other files when the model is loaded."""
    import h5py

    if source.suffix == ".keras":
        with zipfile.ZipFile(source) as archive:
            yield from _code_in_settings(json.loads(archive.read("config.json")))
            stores = [BytesIO(archive.read(n)) for n in archive.namelist() if n.endswith(".h5")]
    else:
        stores = [BytesIO(source.read_bytes())]
    for store in stores:
        with h5py.File(store) as opened:
            yield from _code_in_settings(json.loads(opened.attrs.get("model_config", "{}")))
            names: list[str] = []
            opened.visit_links(names.append)
            for name in names:
                is_link = isinstance(opened.get(name, getlink=True), h5py.ExternalLink)
                if is_link or any(getattr(opened[name], k, 0) for k in ("external", "is_virtual")):
                    yield f"{name}, which lies in another file"


def _code_in_settings(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        kind, module = value.get("class_name"), value.get("module")
        if kind in _RUNS_CODE:
            yield f"a {kind} layer"
        if module and not _PLAIN_MODULE.fullmatch(str(module)):
            yield f"{kind} from the module {module}"
        yield from (f"the file {value[k]}" for k in _NAMES_A_FILE if isinstance(value.get(k), str))
        value = [item for key, item in value.items() if key != "compile_config"]
    for item in value if isinstance(value, list) else ():
        yield from _code_in_settings(item)


def _load(source: Path, allow_code: bool) -> Any:
    import keras

    def tolerant(name: str, setting: str, default: object) -> type:
        layer = getattr(keras.layers, name)

        def from_config(_: type, config: dict[str, Any]) -> Any:
            return layer.from_config(
                {k: v for k, v in config.items() if (k, v) != (setting, default)}
            )

        return type(name, (layer,), {"from_config": classmethod(from_config)})

    older = {name: tolerant(name, *dropped) for name, dropped in _DROPPED_IN_KERAS_3.items()}
    custom = older if source.suffix == ".h5" else None
    return keras.models.load_model(source, custom, compile=False, safe_mode=not allow_code)


def _unroll(model: Any) -> None:
    for layer in model._flatten_layers():  # The public list leaves out those inside other layers.
        if hasattr(layer, "unroll"):
            layer.unroll = True


def main(source: Path, result: Path, flags: list[str]) -> int:
    allow_code = ALLOW_CODE in flags
    try:
        if not allow_code and (code := next(_code_in(source), None)):
            result.write_bytes(code.encode(errors="replace"))
            return CARRIES_CODE
        model = _load(source, allow_code)
        if UNROLL in flags:
            _unroll(model)
        result.write_bytes(convert(model))
    except Exception as error:  # A damaged file can make Keras raise anything.
        result.write_bytes(reason_for(error).encode(errors="replace"))
        return FAILED
    return 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]))
