"""Real Vela output, compiled and run against the stand-in for the driver."""

from functools import cache

import numpy as np
import pytest

from helia_aot.air.graph import Tensor
from helia_aot.analysis.liveness import live_nodes
from helia_aot.compiler import CompileOptions
from packager.engine.contract import PackOptions
from packager.outputs.npu.module import read_vela_output
from packager.outputs.npu.vela import run_vela
from packager.outputs.pack import make_pack
from tests.support.classifiers import write_lstm_classifier
from tests.support.cli import MODELS
from tests.support.ethos_u import Driver, Request, start_harness
from tests.support.model_builder import GraphBuilder, options
from tests.support.oracles import tflm
from tests.support.packs import draft_of, replay

pytest.importorskip("ethosu.vela", reason="needs Vela: pip install ethos-u-vela")

COURSE = MODELS / "imu_course_int8.tflite"
CARD = {"name": "m", "labels": "idle,b,c", "units": "sensors", "hop": 10}
ONE_JOB = ["reserve", "invoke", "release"]
M55 = pytest.param("cortex-m55", marks=pytest.mark.qemu)


@cache
def vela(path):
    return run_vela(path).flatbuffer


def driver_for(path):
    return Driver(vela(path), path.read_bytes())


def check_module(path, cpu, jobs):
    loaded, driver, rng = read_vela_output(vela(path)), driver_for(path), np.random.default_rng(0)
    (port,) = loaded.model.main.inputs
    windows = rng.normal(port.zero_point, 30 if port.quant else 1, (3, *port.shape))
    runs = [[window.astype(port.dtype.numpy)] for window in windows]
    with start_harness(loaded.compile(CompileOptions("m")).files, driver, cpu) as module:
        assert module.status(Request.INIT) == 0
        for inputs, expected in zip(runs, tflm(path.read_bytes(), runs), strict=True):
            np.testing.assert_equal(module.run(inputs, like=expected), expected)
        module.call(Request.CLOSE)
        assert module.status(Request.RUN) == -1
    assert driver.calls == ["ml_init", *ONE_JOB * jobs * len(runs), "ml_deinit"]


@pytest.mark.parametrize("cpu", ["host", M55])
@pytest.mark.parametrize(
    ("name", "jobs"),
    [
        ("imu_cnn_int8", 1),
        ("audio_logmel_cnn_int8_fio", 1),  # The CPU converts from and to float32.
        ("imu_attention_int8", 4),  # It has a convolution, and SQUARE between the jobs.
        ("misc_unet_int8", 3),  # Its skip connections wait in the NPU's arena.
    ],
)
def test_a_module_follows_velas_plan(name, jobs, cpu):
    check_module(MODELS / f"{name}.tflite", cpu, jobs)


def test_variables_get_their_first_values_wherever_vela_puts_the_call(tmp_path):
    main, quant, shape = GraphBuilder(), (0.1, 0), [1, 8]
    first = main.subgraph()

    def handle(graph):
        named = options("VarHandle", container="", sharedName="last")
        return graph.op("VAR_HANDLE", [], graph.tensor([], "resource"), named)

    first.op("ASSIGN_VARIABLE", [handle(first), first.constant([range(8)], "int8", quant)], [])
    main.op("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=first.index))
    variable = handle(main)
    last = main.op("READ_VARIABLE", [variable], main.tensor(shape, "int8", quant))
    total = main.output(shape, "int8", quant)
    main.op("ADD", [main.input(shape, "int8", quant), last], total, options("Add"))
    main.op("ASSIGN_VARIABLE", [variable, total], [])
    (path := tmp_path / "m.tflite").write_bytes(main.build())
    check_module(path, "host", jobs=1)


def test_a_job_is_kept_though_no_declared_result_of_it_is_used():
    loaded = read_vela_output(vela(MODELS / "imu_attention_int8.tflite"))
    last = loaded.model.main.nodes[-1]
    last.inputs[0] = Tensor.constant("known", last.input().initial_value())
    kept = live_nodes(loaded.model.main.nodes, loaded.model.main.outputs)
    assert [node.type for node in kept].count("ethos-u") == 4


def test_an_lstm_keeps_its_state_in_a_module_and_starts_afresh_in_a_pack(tmp_path):
    path = write_lstm_classifier(tmp_path / "m.tflite", "int8", "int8")
    driver = driver_for(path)
    places = driver.state_places()

    def states(arena):
        return [arena[place] for place, _ in places]

    fresh = [first for _, first in places]
    with start_harness(
        read_vela_output(vela(path)).compile(CompileOptions("m")).files, driver
    ) as m:
        for request in Request.INIT, Request.RUN, Request.RUN, Request.INIT, Request.RUN:
            assert m.status(request) == 0
    (first, left), (second, _), (third, _) = driver.arenas
    assert places and states(first) == states(third) == fresh != states(second) == states(left)

    pack, driver = (
        make_pack(draft_of(path, CARD | {"norm": {"scale": 0.05}}), PackOptions(npu=True)),
        driver_for(path),
    )
    with start_harness(pack.files, driver) as m:
        assert m.status(Request.PACK_INIT) == 0
        assert len(m.replay(np.ones((17, 6)), 3)) == 2
    assert [states(before) for before, _ in driver.arenas] == [fresh] * 3


@pytest.fixture(scope="module")
def pack():
    return make_pack(draft_of(COURSE, CARD), PackOptions(npu=True))


@pytest.mark.parametrize("cpu", ["host", M55])
def test_a_pack_gives_the_verdicts_of_the_cpu_pack(pack, cpu):
    frames = np.random.default_rng(0).normal(0, [0.3] * 3 + [40] * 3, (80, 6))
    frames = frames * np.linspace(0, 3, 80)[:, None] + [0, 0, 1, 0, 0, 0]
    _, expected = replay(make_pack(draft_of(COURSE, CARD)), frames)
    with start_harness(pack.files, driver := driver_for(COURSE), cpu) as harness:
        assert harness.status(Request.PACK_INIT) == 0
        np.testing.assert_equal(harness.replay(frames, 3), expected)
        harness.call(Request.FINALIZE)
    assert len(np.unique(expected, axis=0)) > 1
    assert driver.calls == ["ml_init", *ONE_JOB * (1 + len(expected)), "ml_deinit"]


def test_the_pack_holds_one_share_of_the_npu_at_most_and_never_takes_anothers(pack):
    with start_harness(pack.files, driver := driver_for(COURSE)) as harness:
        driver.failing = {"ml_init"}
        assert (harness.status(Request.PACK_INIT), driver.shares) == (-2, 0)
        driver.failing = set()
        driver.serve(bytes(8) + (3).to_bytes(8, "little"))  # Another model calls mtb_ml_init.
        for request, shares in (Request.FINALIZE, 1), (Request.PACK_INIT, 2), (Request.FINALIZE, 1):
            for _ in range(2):
                assert (harness.status(request), driver.shares) == (0, shares)
        for failure in "reserve", "invoke", "arithmetic":
            driver.failing = {failure}
            assert (harness.status(Request.PACK_INIT), driver.shares) == (-2, 1)


def test_a_failed_job_gives_an_error_and_no_verdict(pack):
    with start_harness(pack.files, driver := driver_for(COURSE)) as harness:
        assert harness.status(Request.PACK_INIT) == 0
        driver.failing = {"invoke"}
        assert harness.replay(np.ones((50, 6)), 3) == [-2]
        driver.failing = set()
        (scores,) = harness.replay(np.ones((10, 6)), 3)
    assert scores.sum() == pytest.approx(1, abs=0.01)
    assert driver.calls[-6:] == ONE_JOB * 2
