"""The last step of an SSD detector: it decodes boxes, and keeps the best of those that overlap.

Candidates are visited from the best score down. In the fast form, a candidate is a box with its
best class, and any better box can suppress it. In the regular form, it is a box with any one class,
and only a better box of that class can. Outputs beyond the last detection are 0.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from helia_aot.air.enums import CustomOp, DType
from helia_aot.air.graph import Shape, Tensor
from helia_aot.aot.operators.base import AotOperator, CtxBufUsage, rule
from helia_aot.aot.operators.descriptor import CTX, Descriptor
from helia_aot.aot.operators.kernel_runtime import KernelCall, KernelHelper
from helia_aot.errors import Unsupported
from helia_aot.fixed_point import dequantize

_REAL = (DType.FLOAT32, DType.UINT8, DType.INT8)
_COORDINATES = 4
_CANDIDATE_BYTES = 8  # A score and a class.
_ROWS = Descriptor(
    "real_rows", data="const void *", depth="int32_t", scale="float", zero_point="int32_t"
)
DETECT = KernelHelper("detect", headers=("float_math",)).taking(
    ctx=CTX,
    encodings=_ROWS,
    predictions=_ROWS,
    anchors="const float *: The centre's y and x, the height and the width of each box.",
    boxes="float *",
    classes="float *",
    scores="float *",
    count="float *",
    box_count="int32_t",
    class_count="int32_t",
    slots="int32_t: In each of the first three outputs.",
    max_detections="int32_t",
    classes_per_detection="int32_t",
    detections_per_class="int32_t",
    score_threshold="float",
    iou_threshold="float",
    scales="float[4]",
)


class DetectionPostProcess(AotOperator):
    TYPES = (CustomOp.DETECTION_POST_PROCESS,)
    INPUT_TYPES = dict.fromkeys(range(3), _REAL)
    REQUIRED_INPUTS = 3
    OUTPUTS = 4
    CONSTANT_INPUTS = (2,)
    CTX_BUF_USAGE = CtxBufUsage.REQUIRED  # detect keeps each box's next class there.

    @rule("The outputs are float32")
    def output_types(self) -> object:
        return next((t.dtype for t in self.node.outputs if t.dtype is not DType.FLOAT32), None)

    @rule("The boxes and the scores are float32, or have one scale each")
    def one_scale(self) -> object:
        integers = (t for t in self.node.present_inputs[:2] if t.dtype is not DType.FLOAT32)
        return next((t.name for t in integers if not t.quant or t.quant.per_channel), None)

    @property
    def slots(self) -> int:
        return int(self.node.options.max_detections * self.node.options.classes_per_detection)

    def infer_shapes(self) -> Sequence[Shape]:
        encodings, predictions, anchors = (t.shape for t in self.node.present_inputs[:3])
        count, classes = (*anchors, 0)[0], self.node.options.class_count
        if not (
            anchors == (count, _COORDINATES)
            and encodings[:-1] == (1, count)
            and encodings[-1] >= _COORDINATES  # Key points may follow.
            and predictions in ((1, count, classes), (1, count, classes + 1))  # With a background.
        ):
            raise Unsupported(
                f"its boxes {encodings}, scores {predictions} and anchors {anchors} "
                f"do not fit one image with {classes} classes"
            )
        return [(1, self.slots, _COORDINATES), (1, self.slots), (1, self.slots), (1,)]

    def evaluate(self, *inputs: Any) -> Sequence[np.ndarray]:
        options = self.node.options
        encodings, predictions, anchors = map(dequantize, inputs[:3], self.node.present_inputs)
        steps = encodings[0, :, :_COORDINATES] / np.array(options.scales, np.float32)
        centres = steps[:, :2] * anchors[:, 2:] + anchors[:, :2]
        halves = np.exp(steps[:, 2:]) * anchors[:, 2:] / 2
        corners = np.concatenate([centres - halves, centres + halves], 1)
        scores = predictions[0, :, -options.class_count :]
        found = self._detections(corners, scores)
        results = np.zeros((self.slots, _COORDINATES + 2))
        for number, (box, label) in enumerate(found):
            ranked = np.argsort(-scores[box], kind="stable")[: options.classes_per_detection]
            first = number * (1 if options.is_regular else options.classes_per_detection)
            for slot, shown in enumerate([label] if options.is_regular else ranked, first):
                results[slot] = *corners[box], shown, scores[box, shown]
        return [results[:, :-2], results[:, -2], results[:, -1], np.array(len(found))]

    def _detections(self, corners: np.ndarray, scores: np.ndarray) -> list[tuple[int, int]]:
        """(box, class), from the best down. The fast form counts every box as of class 0."""
        options, found = self.node.options, list[tuple[int, int]]()
        candidates = scores.T.ravel() if options.is_regular else scores.max(1)
        most = options.detections_per_class if options.is_regular else options.max_detections
        passing = np.flatnonzero(candidates >= options.score_threshold)
        for place in passing[np.argsort(-candidates[passing], kind="stable")].tolist():
            label, box = divmod(place, len(scores))
            rivals = corners[[other for other, other_label in found if other_label == label]]
            overlaps = _intersection_over_union(rivals, corners[box])
            if len(rivals) < most and not (overlaps > options.iou_threshold).any():
                found.append((box, label))
            if len(found) == options.max_detections:
                break
        return found

    def compute_scratch_size(self) -> int:
        return _CANDIDATE_BYTES * self.node.input(2).shape[0]

    def kernel_calls(self) -> list[KernelCall]:
        (encodings, predictions, anchors), options = self.node.present_inputs[:3], self.node.options
        kernel = DETECT.specialised(
            "regular" if options.is_regular else "fast",
            is_regular=options.is_regular,
            ctypes={"encodings": encodings.dtype.ctype, "predictions": predictions.dtype.ctype},
        )
        fields = {
            "ctx": self.ctx,
            "encodings": _rows(encodings),
            "predictions": _rows(predictions),
            "anchors": dequantize(anchors.values, anchors),
            **dict(zip(("boxes", "classes", "scores", "count"), self.node.outputs, strict=True)),
            "box_count": anchors.shape[0],
            "slots": self.slots,
            **{name: value for name, value in vars(options).items() if name != "is_regular"},
        }
        return [KernelCall(kernel, fields)]


def _rows(tensor: Tensor) -> dict[str, Any]:
    scaling = {"scale": tensor.scale, "zero_point": tensor.zero_point}
    return {"data": tensor, "depth": tensor.shape[-1], **scaling}


def _intersection_over_union(boxes: np.ndarray, box: np.ndarray) -> np.ndarray:
    areas, area = (boxes[:, 2:] - boxes[:, :2]).prod(1), (box[2:] - box[:2]).prod()
    sides = np.minimum(boxes[:, 2:], box[2:]) - np.maximum(boxes[:, :2], box[:2])
    shared = np.maximum(sides, 0).prod(1)
    return np.where((areas > 0) & (area > 0), shared / (areas + area - shared), 0)
