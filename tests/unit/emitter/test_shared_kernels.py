import re
from dataclasses import FrozenInstanceError

import numpy as np
import pytest

from helia_aot.compiler import CompileOptions, compile_model, load_model
from packager.native import toolchain
from packager.native.build import building
from packager.native.elf import read_elf
from tests.support.batch import Case, check
from tests.support.cli import EXAMPLES, MODELS
from tests.support.model_builder import GraphBuilder, options

QUANT = (0.05, 3)


def compiled(model, prefix="m", **more):
    return compile_model(load_model(model), CompileOptions(prefix, **more))


def twice(name):
    """Two nodes of one kind, with tensors and constants of their own."""
    g, rng = GraphBuilder(), np.random.default_rng(0)
    for _ in range(2):
        source, result = g.input([1, 32], "int8", QUANT), g.output([1, 32], "int8", (0.11, -2))
        if name == "FULLY_CONNECTED":
            per_channel = rng.uniform(0.002, 0.004, 32), 0
            weights = g.constant(rng.integers(-127, 128, (32, 32)), "int8", per_channel)
            g.op(name, [source, weights, None], result, options("FullyConnected"))
        else:
            g.op(name, [source, g.input([1, 32], "int8", (0.03, 1))], result, options(name.title()))
    return g.build()


def stateful():
    g = GraphBuilder()
    features, times = (g.constant(np.ones(shape), "float32") for shape in [(2, 3), (2, 4)])
    state = g.tensor([1, 8], "float32", variable=True)
    operands = [g.input([1, 3], "float32"), features, times, None, state]
    g.op("SVDF", operands, g.output([1, 2], "float32"), options("SVDF", rank=1))
    return g.build()


@pytest.mark.parametrize("name", ["ADD", "MUL", "FULLY_CONNECTED"])
def test_nodes_of_one_signature_share_a_routine(name):
    module = compiled(twice(name))
    first, second = ([routine.name for routine in used] for used in module.routines.values())
    assert first == second != []
    for routine in first:
        assert len(re.findall(rf" {routine}\(.*\) {{", module.files["m_kernels.c"])) == 1
        assert module.files["m_kernels.h"].count(f" {routine}(") == 1
        assert module.files["m_helium.S"].count(f"\n{routine}:") == 1
    for body in re.findall(
        r"static void m_\d\w+_run\(void\) {\n(.*?)}", module.files["m_model.c"], re.S
    ):
        assert re.fullmatch(r"(  \w+\(&m_op\d+\);\n)+", body)


def test_a_helper_is_frozen_and_names_its_descriptor():
    module = compiled(twice("ADD"))
    helper = module.layers[0].shared_kernel_helpers()[0]
    assert f"}} m_{helper.struct_kind}_t;" in module.files["m_kernels.h"]
    with pytest.raises(FrozenInstanceError):
        helper.key = "other"


@pytest.mark.parametrize(
    ("model", "any_init"),
    [(stateful(), True), (EXAMPLES / "fall.tflite", False), (MODELS / "imu_gru_f32.tflite", False)],
    ids=["state", "plain", "loop"],
)
def test_an_init_is_emitted_exactly_where_has_init_holds(model, any_init):
    module = compiled(model)
    expected = [str(index) for index, layer in enumerate(module.layers) if layer.has_init]
    assert bool(expected) == any_init
    for file, pattern in [
        ("m_layers.h", r"int32_t m_(\d+)_\w+_init\(void\);"),
        ("m_model.c", r"int32_t m_(\d+)_\w+_init\(void\) {"),
        ("m_model.c", r"if \(m_(\d+)_\w+_init\(\)\)"),
    ]:
        assert re.findall(pattern, module.files[file]) == expected


@pytest.mark.arm_gcc
def test_link_once_shares_routines_across_modules():
    def routines_linked(link_once):
        one, two = (compiled(EXAMPLES / "fall.tflite", p, link_once=link_once) for p in "ab")
        with building(one.files | two.files, toolchain.arm_gcc()) as build:
            image = build.link_alone(["a_model_run", "b_model_run"])
        names = {kernel.name for kernel in one.kernels + two.kernels}
        return len([symbol for symbol in image.symbols if symbol.name in names])

    assert routines_linked(False) == 2 * routines_linked(True) > 0


@pytest.mark.arm_gcc
@pytest.mark.parametrize("flags", [[], ["-Dpre_NO_HELIUM"]], ids=["helium", "portable"])
@pytest.mark.parametrize("name", ["imu_attention_int8", "imu_gru_f32"])
def test_every_global_is_under_the_prefix(name, flags):
    files = compiled(MODELS / f"{name}.tflite", "pre").files
    with building(files, toolchain.arm_gcc(), flags) as build:
        symbols = [s for path in build.objects for s in read_elf(path.read_bytes()).symbols]
    outside = {s.name for s in symbols if not s.is_local and not s.name.startswith("pre_")}
    assert outside <= {"memcpy", "memset", "memmove"}  # Which GCC may call from any loop.
    assert not outside & {symbol.name for symbol in symbols if symbol.is_defined}
    headers = {header for text in files.values() for header in re.findall(r"#include <(.*)>", text)}
    assert headers <= {"stdint.h", "stddef.h"}


def test_a_very_long_graph_runs_in_parts():
    g = GraphBuilder()
    tensor, one = g.input([2], "int32"), g.constant([1, 2], "int32")
    for _ in range(1100):
        tensor = g.op("ADD", [tensor, one], g.tensor([2], "int32"), options("Add"))
    g.op("ADD", [tensor, one], g.output([2], "int32"), options("Add"))
    assert "_run_part5(" in check([Case(g.build())], "portable").files["t_model.c"]
