"""The generated C, against LiteRT behind a front end and scores that are written out here."""

import ctypes
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit, softmax

from packager.engine.contract import PackOptions
from packager.native.toolchain import zig
from packager.outputs.pack import make_pack
from tests.support.oracles import litert, tflm
from tests.support.packs import INPUT_QUANT, LoadedPack, draft_of, replay, write_classifier

TARGETS = ["host", pytest.param("cortex-m55", marks=pytest.mark.qemu)]
CORES = [
    *TARGETS,
    *(pytest.param(cpu, marks=pytest.mark.qemu) for cpu in ("cortex-m4", "cortex-m0plus")),
]
COURSE = Path(__file__).parents[3] / "models/imu_course_int8.tflite"
KEYWORDS = Path(__file__).parents[4] / "examples/keywords.tflite"
PLAIN = {"labels": "idle,a,b", "units": "feed", "norm": "none", "hop": 7}
FRAMES = np.random.default_rng(1).normal(0, 1, (130, 6)).astype(np.float32)
G = 9.80665
RAMP = np.linspace(0.5, 2, 120)


def outputs(model, windows, shape, dtype="float32"):
    if quant := INPUT_QUANT[dtype]:
        limits = np.iinfo(dtype)
        windows = [
            (np.round(w / quant[0]) + quant[1]).clip(limits.min, limits.max) for w in windows
        ]
    runs = [[window.astype(dtype).reshape(shape)] for window in windows]
    return np.array([result[-1][0] for result in litert(model.read_bytes(), runs)])


# The input's shape and type, the card, frames in a window, and those frames as in training.
INPUTS = {
    "sensors": (
        (1, 20, 6),
        "float32",
        {"units": "sensors"},
        20,
        lambda w: w * [-G, -G, G, -1, -1, 1],
    ),
    "int8": ((1, 20, 6, 1), "int8", {"norm": {"mean": 1, "std": 0.5}}, 20, lambda w: (w - 1) / 0.5),
    "uint8 flat": (
        (1, 120),
        "uint8",
        {"norm": {"scale": 3, "offset": 1}, "axes": "ax,ay,az,gx,gy,gz"},
        20,
        lambda w: w * 3 + 1,
    ),
    "int16 channels first": ((1, 6, 20), "int16", {"hop": 20}, 20, lambda w: w.T),
    "axes and units": (
        (1, 20, 3),
        "int8",
        {"axes": "gz,-ay,ax", "imu": {"accel": "m/s2", "gyro": "rad/s"}, "hop": 20},
        20,
        lambda w: w[:, [5, 1, 0]] * [np.pi / 180, -G, G],
    ),
    "12.5 Hz": ((1, 20, 6), "float32", {"imu": {"rate_hz": 12.5}, "hop": 3}, 80, lambda w: w[3::4]),
    "hop over window": ((1, 20, 6), "int8", {"hop": 33}, 20, lambda w: w),
    "norm by step": (
        (1, 6, 20),
        "int8",
        {"norm": {"scale": RAMP}},
        20,
        lambda w: w.T * RAMP.reshape(6, 20),
    ),
}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("case", INPUTS)
def test_each_verdict_is_the_model_on_its_window(tmp_path, case, target):
    shape, dtype, card, span, prepare = INPUTS[case]
    model, flags = write_classifier(tmp_path / "m.tflite", shape, dtype=dtype), PLAIN | card
    ends, scores = replay(make_pack(draft_of(model, flags)), FRAMES, target)
    assert ends == [*range(span, len(FRAMES) + 1, flags["hop"] * span // 20)]
    windows = [prepare(FRAMES[end - span : end].astype(float)) for end in ends]
    np.testing.assert_allclose(scores, outputs(model, windows, shape, dtype), atol=2e-5)


# The model, the flags, the row's labels, and the row's scores from the model's output.
SCORES = {
    "negative last": ({}, {"labels": "a,b,Idle"}, "Idle a b", lambda p: p[[2, 0, 1]]),
    "no negative": ({}, {"labels": "a,b,c", "negative": "none"}, "none a b c", lambda p: [0, *p]),
    "sigmoid": (
        {"classes": 1, "head": "LOGISTIC"},
        {"labels": "fall"},
        "none fall",
        lambda p: [1 - p[0], p[0]],
    ),
    "sigmoid of the negative": (
        {"classes": 1, "head": "LOGISTIC"},
        {"labels": "fall,normal"},
        "normal fall",
        lambda p: [p[0], 1 - p[0]],
    ),
    "sigmoids": (
        {"head": "LOGISTIC"},
        {"labels": "a,b,c", "negative": "none"},
        "none a b c",
        lambda p: [1 - p.max(), *p],
    ),
    "one logit": (
        {"classes": 1, "head": None},
        {"labels": "no_fall,fall", "negative": "no_fall", "scores": "logits"},
        "no_fall fall",
        lambda x: expit([-x[0], x[0]]),
    ),
    "twelve logits": (
        {"classes": 12, "head": None},
        {"labels": [*"abcdefghijk", "idle"], "keep": "d,b", "scores": "logits", "units": "sensors"},
        "idle d b",
        lambda x: [1 - softmax(x)[[3, 1]].sum(), *softmax(x)[[3, 1]]],
    ),
    "second output": ({"also": 5}, {"output": "t3"}, "idle a b", lambda p: p),
}


@pytest.mark.parametrize("case", SCORES)
def test_scores(tmp_path, case):
    kind, flags, labels, expected = SCORES[case]
    model = write_classifier(tmp_path / "m.tflite", **kind)
    pack = make_pack(draft_of(model, PLAIN | flags))
    ends, scores = replay(pack, FRAMES)
    frames = FRAMES * [-G, -G, G, -1, -1, 1] if "units" in flags else FRAMES
    raw = outputs(model, [frames[end - 20 : end] for end in ends], (1, 20, 6))
    assert pack.row.labels == tuple(labels.split())
    np.testing.assert_allclose(scores, [*map(expected, raw)], atol=1e-5)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_wild_samples_leave_with_their_window(tmp_path, dtype, target):
    pack = make_pack(draft_of(write_classifier(tmp_path / "m.tflite", dtype=dtype), PLAIN))
    wild = FRAMES.copy()
    wild[30] = np.nan, np.inf, -np.inf, 3e38, -3e38, np.nan
    (ends, scores), (_, usual) = replay(pack, wild, target), replay(pack, FRAMES, target)
    assert ((scores >= 0) & (scores <= 1)).all()
    assert [(a == b).all() for a, b in zip(scores, usual, strict=True)] == [
        not end - 20 <= 30 < end for end in ends
    ]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("hop", [None, 7])
def test_the_courses_export_is_exact(hop, target):
    pack = make_pack(draft_of(COURSE, {"labels": "idle,circle,shaking", "hop": hop}))
    norm, to_sensors = np.load(f"{COURSE}.norm.npz"), [-G, -G, G, -1, -1, 1]
    scale, zero_point = 0.028020353987812996, 4
    steps = np.round(FRAMES * np.linspace(0, 50, len(FRAMES))[:, None]).clip(-120, 120)
    ends, scores = replay(pack, (steps * scale * norm["std"] + norm["mean"]) / to_sensors, target)
    assert ends == [*range(50, len(FRAMES) + 1, hop or 10)]
    runs = [[(steps[None, end - 50 : end] + zero_point).astype(np.int8)] for end in ends]
    expected = [(result[0][0] + 128.0) / 256 for result in tflm(COURSE.read_bytes(), runs)]
    np.testing.assert_array_equal(scores, expected)
    assert len(np.unique(scores, axis=0)) > 3


@pytest.mark.parametrize("cpu", CORES)
def test_samples_at_and_beside_ties_round_as_in_numpy(tmp_path, cpu):
    """Three channels are exact in float32, and lie on ties. The others lie just beside them."""
    scale, zero_point = 1 / 32, 5
    mean, std = [0, 0.5, -3, 9.81, -0.37, 1.3], [1, 2, 0.25, 1.7, 0.31, 43.9]
    rng = np.random.default_rng(0)
    beside = rng.choice([-1e-4, 1e-4], FRAMES.shape) * [0, 0, 0, 1, 1, 1]
    steps = rng.integers(-120, 120, FRAMES.shape) + 0.5 + beside
    model = write_classifier(tmp_path / "m.tflite", dtype="int8", quant=(scale, zero_point))
    draft = draft_of(model, PLAIN | {"norm": {"mean": mean, "std": std}})
    ends, scores = replay(make_pack(draft, PackOptions(cpu)), steps * scale * std + mean, cpu)
    stored = (np.round(steps) + zero_point).astype(np.int8)
    expected = litert(model.read_bytes(), [[stored[None, end - 20 : end]] for end in ends])
    np.testing.assert_allclose(scores, [result[0][0] for result in expected], atol=2e-5)


@pytest.fixture(scope="module")
def course_pack():
    return make_pack(draft_of(COURSE, {"labels": "idle,circle,shaking"}))


def test_calls_in_any_order(tmp_path, course_pack):
    pack = LoadedPack(course_pack, tmp_path)
    assert (pack.enqueue(FRAMES[:1]), pack.dequeue()) == ({-2}, -2)
    _, usual = replay(course_pack, FRAMES)
    for _ in range(2):
        assert pack.init() == 0
        assert (pack.enqueue(FRAMES[:49]), pack.dequeue()) == ({0}, -1)
        pack.enqueue(FRAMES[49:75])  # Dequeue comes late, and finds the latest verdict.
        assert (pack.dequeue(), pack.scores[:], pack.dequeue()) == (0, [*usual[2]], -1)
        pack.enqueue(FRAMES[75:80])
        pack.finalize()
        assert pack.dequeue() == -2


@pytest.mark.parametrize("model", [COURSE, KEYWORDS], ids=["imu", "mic"])
def test_init_finds_one_changed_bit_in_any_constant(tmp_path, model):
    pack = make_pack(draft_of(model, {"labels": "idle,circle,shaking"} if model is COURSE else {}))
    # In a writable section, the loaded library's constants can be damaged where they lie.
    files = {
        name: re.sub(rb"\bconst (?=\w+ \w+_(weights|spectrum_\w+\[\d*\])[ ;])", b"", text)
        for name, text in pack.files.items()
    }
    loaded = LoadedPack(replace(pack, files=files), tmp_path)
    library, random = tmp_path / "pack.so", np.random.default_rng(0)
    listing = subprocess.check_output(["nm", "-DS", "--defined-only", library], text=True)
    objects = re.findall(r"(\w+) D (\w+_(?:weights|spectrum_\w+))", listing)
    assert len(objects) > (model is KEYWORDS)
    for size, symbol in objects:
        stored = (ctypes.c_uint8 * int(size, 16)).in_dll(ctypes.CDLL(str(library)), symbol)
        for place in random.integers(len(stored), size=40):
            bit = 1 << random.integers(8)
            stored[place] ^= bit
            assert loaded.init() == -2
            stored[place] ^= bit
    assert loaded.init() == 0


def test_init_finds_a_changed_normalisation(tmp_path, course_pack):
    name = "imu_course_int8_input.h"
    text = re.sub(rb"(biases\[\] = \{\s+)[^,]+", rb"\g<1>0.5f", course_pack.files[name])
    damaged = replace(course_pack, files={**course_pack.files, name: text})
    assert LoadedPack(damaged, tmp_path).init() == -2


def test_the_same_model_gives_the_same_bytes_from_any_folder(tmp_path, course_pack):
    for file in COURSE, f"{COURSE}.norm.npz":
        shutil.copy(file, tmp_path)
    moved = make_pack(draft_of(tmp_path / COURSE.name, {"labels": "idle,circle,shaking"}))
    assert moved.files == course_pack.files


@pytest.mark.qemu
@pytest.mark.parametrize("case", ["sensors", "int8", "axes and units"])
@pytest.mark.parametrize("build", ["clang", "-O0 -fno-omit-frame-pointer", "-O3"])
def test_other_builds_agree(tmp_path, case, build):
    shape, dtype, card, *_ = INPUTS[case]
    pack = make_pack(
        draft_of(write_classifier(tmp_path / "m.tflite", shape, dtype=dtype), PLAIN | card)
    )
    compiler, flags = (zig("cortex-m55"), []) if build == "clang" else (None, build.split())
    _, scores = replay(pack, FRAMES, "cortex-m55", compiler, flags)
    np.testing.assert_allclose(scores, replay(pack, FRAMES)[1], atol=2e-5)
