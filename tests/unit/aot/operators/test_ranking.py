import numpy as np
import pytest
from flatbuffers import flexbuffers

from tests.support.batch import TARGETS, Case, check, seeds
from tests.support.model_builder import GraphBuilder, options
from tests.support.oracles import litert


def top_k(rng):
    dtype = str(rng.choice(["float32", "int8", "uint8", "int16", "int32", "int64"]))
    shape = [*rng.integers(1, 4, rng.integers(3)), rng.integers(1, 40)]
    kept = [*shape[:-1], rng.integers(1, shape[-1] + 1)]
    g = GraphBuilder()
    inputs = [g.input(shape, dtype), g.constant(kept[-1], "int32")]
    g.op("TOPK_V2", inputs, [g.output(kept, dtype), g.output(kept, "int32")])
    return Case(g.build(), oracle=litert)


def scatter(rng):
    dtype = str(rng.choice(["float32", "int8", "uint8", "int32", "int64", "bool"]))
    shape, outer = rng.integers(1, 5, rng.integers(1, 4)), rng.integers(1, 5, rng.integers(1, 3))
    axes = rng.integers(1, len(shape) + 1)
    updates = [*outer, *shape[axes:]]
    g = GraphBuilder()
    inputs = [g.input([*outer, axes], "int32"), g.input(updates, dtype), g.constant(shape, "int32")]
    g.op("SCATTER_ND", inputs, g.output(shape, dtype))
    places = rng.integers(0, shape[:axes], (2, *outer, axes), np.int32)
    runs = [[at, rng.integers(-2, 99, updates).astype(dtype)] for at in places]
    return Case(g.build(), runs, litert)


def reverse_sequence(rng):
    shape = rng.integers(1, 6, rng.integers(2, 5))
    batch, time = rng.permutation(len(shape))[:2].tolist()
    dtype, index_type = str(rng.choice(["float32", "uint8"])), str(rng.choice(["int32", "int64"]))
    lengths = rng.integers(rng.choice([0, shape[time]]), shape[time] + 1, shape[batch], index_type)
    g, run = GraphBuilder(), [rng.integers(0, 255, shape).astype(dtype)]
    inputs = [g.input(shape, dtype)]
    if rng.random() < 0.5:
        inputs.append(g.constant(lengths))
    else:
        inputs.append(g.input(lengths.shape, index_type))
        run.append(lengths)
    table = options("ReverseSequence", seqDim=time, batchDim=batch)
    g.op("REVERSE_SEQUENCE", inputs, g.output(shape, dtype), table)
    return Case(g.build(), [run], litert)


def detection(rng):
    count, classes, most = (
        int(rng.choice([6, 40, 150])),
        int(rng.integers(1, 5)),
        int(rng.integers(1, 12)),
    )
    is_regular, is_quantised = (rng.random(2) < 0.5).tolist()
    each = 1 if is_regular else int(rng.integers(1, classes + 1))
    attributes = {
        "max_detections": most,
        "max_classes_per_detection": each,
        "detections_per_class": int(rng.choice([1, 3, 100])),
        "use_regular_nms": is_regular,
        "nms_score_threshold": float(rng.choice([0, 0.5, 0.95])),
        "nms_iou_threshold": float(rng.choice([0.1, 0.5])),
        "num_classes": classes,
        **dict(
            zip(["y_scale", "x_scale", "h_scale", "w_scale"], [10.0, 9.0, 5.0, 4.0], strict=True)
        ),
    }
    g, dtype = GraphBuilder(), "uint8" if is_quantised else "float32"
    shapes = [1, count, 4], [1, count, classes + int(rng.integers(2))], [count, 4]
    quants = (0.02, 128), (1 / 256, 0), (1 / 400, 0)

    def draw(index):
        stored, (scale, zero_point) = rng.integers(1, 256, shapes[index]), quants[index]
        return (stored if is_quantised else (stored - zero_point) * scale).astype(dtype)

    inputs = [g.input(shapes[i], dtype, is_quantised and quants[i]) for i in (0, 1)]
    inputs.append(g.constant(draw(2), quant=is_quantised and quants[2]))
    outputs = [g.output([], "float32") for _ in range(4)]
    custom = bytes(flexbuffers.Dumps(attributes))
    g.op("TFLite_Detection_PostProcess", inputs, outputs, custom_options=custom)

    def oracle(model, runs):
        """LiteRT leaves the slots after the last detection unwritten."""
        results = litert(model, runs)
        for *lists, found in results:
            for values in lists:
                values[0, int(found[0]) * each :] = 0
        return results

    return Case(g.build(), [[draw(0), draw(1)] for _ in range(3)], oracle, label=str(attributes))


MAKERS = [top_k, scatter, reverse_sequence, detection]


@pytest.mark.parametrize("target", TARGETS)
def test_operators_that_rank_and_reorder_match_litert(target):
    check([make(rng) for make in MAKERS for rng in seeds(40 if target == "numpy" else 8)], target)
