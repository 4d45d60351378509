"""What the training scripts share: the course's int8 converter recipe, and its check."""

from pathlib import Path

import numpy as np
import tensorflow as tf

EXAMPLES = Path(__file__).resolve().parent.parent


def export_int8(model, windows, path):
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([window[None]] for window in windows[:300])
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = converter.inference_output_type = tf.int8
    path.write_bytes(converter.convert())


def write_log(path, labels, frames):
    """In the layout of the course's logger."""
    rows = ["label,ax,ay,az,gx,gy,gz"]
    for label, frame in zip(labels, frames, strict=True):
        rows.append(",".join([label, *(f"{value:.4f}" for value in frame)]))
    path.write_text("\n".join(rows) + "\n")


def int8_accuracy(path, windows, classes):
    interpreter = tf.lite.Interpreter(str(path))
    interpreter.allocate_tensors()
    (source,), (scores,) = interpreter.get_input_details(), interpreter.get_output_details()
    scale, zero_point = source["quantization"]
    right = 0
    for window, expected in zip(windows, classes, strict=True):
        quantised = np.clip(np.round(window / scale) + zero_point, -128, 127).astype(np.int8)
        interpreter.set_tensor(source["index"], quantised[None])
        interpreter.invoke()
        right += interpreter.get_tensor(scores["index"]).argmax() == expected
    return right / len(windows)
