"""The attributes of the custom operators that are built in. They are stored as a FlexBuffer map."""

import math
from collections.abc import Callable

from flatbuffers import flexbuffers

from helia_aot.air import custom_options as air
from helia_aot.air.enums import CustomOp, DType, ListOp
from helia_aot.air.graph import Tensor
from helia_aot.converters.litert.op_parsers import OperatorSource, Parser, ParserRegistry
from helia_aot.errors import Unsupported

_MAX_LENGTH = 1 << 16  # Of a frame, a delay or a list of classes or detections.
_MAX_CHANNELS = 512
_MAX_SHIFT = 31
_MAX_FACTOR = 2**31 - 1
_DEFAULT_DETECTIONS_PER_CLASS = 100
_GROWS_LIST = b"resize_if_index_out_of_bounds\x12\x02\x28\x01"  # A NodeDef's attribute, set true.


class _Attributes:
    def __init__(self, source: OperatorSource) -> None:
        self.node, self._data = source.node, source.custom_data()

    def number(self, name: str, low: float, high: float, default: float | None = None) -> float:
        try:
            stored = flexbuffers.GetRoot(self._data).AsMap[name] if self._data else None
            value = stored.Value if stored and (stored.IsNumeric or stored.IsBool) else None
        except KeyError:
            value = default
        except AssertionError as error:  # The library's way of refusing some damage.
            raise ValueError(f"the attributes of {self.node.describe()}") from error
        if value is None or not low <= value <= high:
            found = "missing" if value is None else f"{value}, outside {low:g} to {high:g}"
            raise Unsupported(f"its attribute {name} is {found}")
        return value

    def integer(self, name: str, low: int, high: int, default: int | None = None) -> int:
        return int(self.number(name, low, high, default))

    def count(self, name: str, default: int | None = None) -> int:
        return self.integer(name, 1, _MAX_LENGTH, default)

    def channels(self) -> int:
        return self.integer("num_channels", 1, _MAX_CHANNELS)

    def shift(self, name: str) -> int:
        return self.integer(name, 0, _MAX_SHIFT)

    def factor(self, name: str) -> int:
        return self.integer(name, 0, _MAX_FACTOR)

    def flag(self, name: str, default: bool | None = None) -> bool:
        return bool(self.integer(name, 0, 1, default))


def _detection(found: _Attributes) -> air.DetectionOptions:
    tiny, huge = 1e-30, 1e30
    return air.DetectionOptions(
        class_count=found.count("num_classes"),
        max_detections=found.count("max_detections"),
        classes_per_detection=found.count("max_classes_per_detection"),
        detections_per_class=found.count("detections_per_class", _DEFAULT_DETECTIONS_PER_CLASS),
        score_threshold=found.number("nms_score_threshold", -math.inf, math.inf),
        iou_threshold=found.number("nms_iou_threshold", tiny, 1),
        scales=tuple(float(found.number(f"{side}_scale", tiny, huge)) for side in "yxhw"),
        is_regular=found.flag("use_regular_nms", False),
    )


def _subtraction(found: _Attributes) -> air.SubtractionOptions:
    """Its estimate of the noise becomes a state tensor, which it reads and writes."""
    noise = Tensor("noise estimate", DType.UINT32, (found.channels(),), is_state=True)
    found.node.inputs.append(noise)
    found.node.outputs = [*found.node.outputs, noise]
    return air.SubtractionOptions(
        smoothing=(found.factor("smoothing"), found.factor("alternate_smoothing")),
        keeping=(
            found.factor("one_minus_smoothing"),
            found.factor("alternate_one_minus_smoothing"),
        ),
        least_left=found.factor("min_signal_remaining"),
        factor_bits=found.shift("spectral_subtraction_bits"),
        noise_bits=found.shift("smoothing_bits"),
        clamps=found.flag("clamping"),
    )


def _stacker(found: _Attributes) -> air.StackerOptions:
    left, right = (
        found.integer(f"stacker_{side}_context", 0, _MAX_LENGTH) for side in ("left", "right")
    )
    step = found.integer("stacker_step", 1, left + right + 1)
    return air.StackerOptions(found.channels(), left, right, step)


def _framer(found: _Attributes) -> air.FrameOptions:
    length = found.count("frame_size")
    return air.FrameOptions(length, found.integer("frame_step", 1, length), found.flag("prefill"))


def _list_operator(source: OperatorSource) -> None:
    if _GROWS_LIST in source.custom_data():
        raise Unsupported("its list grows as the model runs", "Give the TensorArray a fixed size.")


# An operator with a single attribute has that number as its options.
_CONVERTERS: dict[str, Callable[[_Attributes], object]] = {
    CustomOp.DETECTION_POST_PROCESS: _detection,
    CustomOp.WINDOW: lambda found: found.shift("shift"),
    CustomOp.FFT_AUTO_SCALE: lambda found: None,
    CustomOp.RFFT: lambda found: found.count("fft_length"),
    CustomOp.IRFFT: lambda found: found.count("fft_length"),
    CustomOp.ENERGY: lambda found: range(found.factor("start_index"), found.factor("end_index")),
    CustomOp.FILTER_BANK: _Attributes.channels,
    CustomOp.SQUARE_ROOT: lambda found: None,
    CustomOp.SPECTRAL_SUBTRACTION: _subtraction,
    CustomOp.PCAN: lambda found: found.shift("snr_shift"),
    CustomOp.LOG: lambda found: air.LogOptions(
        found.shift("input_correction_bits"), found.factor("output_scale")
    ),
    CustomOp.FRAMER: _framer,
    CustomOp.STACKER: _stacker,
    CustomOp.DELAY: lambda found: found.integer("delay_length", 0, _MAX_LENGTH),
    CustomOp.OVERLAP_ADD: lambda found: found.count("frame_step"),
}


def _parser(convert: Callable[[_Attributes], object]) -> Parser:
    return lambda source: convert(_Attributes(source))


def register_custom_parsers(registry: ParserRegistry) -> None:
    for op_type, convert in _CONVERTERS.items():
        registry.register_parser(op_type, _parser(convert))
    for op_type in ListOp:
        registry.register_parser(op_type, _list_operator)
