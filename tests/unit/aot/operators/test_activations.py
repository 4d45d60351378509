from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from helia_aot.air.enums import DType
from helia_aot.aot.operators.activation_runtime import (
    activation_lut_helper,
    activation_s16_helper,
    collect_activation_helpers,
)
from helia_aot.compiler import CompileOptions, compile_model, load_model
from tests.support.batch import TARGETS, check, run_module, seeds
from tests.support.elementwise import every_value, fixed_case, pick, random_quant
from tests.support.model_builder import GraphBuilder, options
from tests.support.oracles import litert, tflm

SIGMOID_OUTPUTS = {
    ("LOGISTIC", "int8"): (1 / 256, -128),
    ("TANH", "int8"): (1 / 128, 0),
    ("LOGISTIC", "int16"): (1 / 32768, 0),
    ("TANH", "int16"): (1 / 32768, 0),
}
EXACT = {
    "EXP": np.exp,
    "LOGISTIC": expit,
    "TANH": np.tanh,
    "ELU": np.expm1,
    "LOG": np.log,
    "SQRT": np.sqrt,
    "RSQRT": lambda x: x**-0.5,
}


def quantized_case(rng, name, dtype, table=None, oracle=tflm):
    source = random_quant(rng, dtype, pick(rng, 4, 16))
    output = SIGMOID_OUTPUTS.get((name, dtype)) or random_quant(rng, dtype)
    values = every_value(dtype, 29 if dtype == "int16" else 1)
    if name in ("LOG", "RSQRT", "SQRT"):
        source = source[0], min(source[1], 0)
        values = values[values >= source[1] + (dtype == "int16") * 256]
    case = fixed_case(name, [values], [source, output], table=table, oracle=oracle)
    # LiteRT's int16 samples of GELU turn on the last bit of its platform's erfc and tanh.
    return replace(case, steps=int((name, dtype) == ("GELU", "int16")))


def quantized_activations(rng):
    leak = options("LeakyRelu", alpha=pick(rng, 0.01, 0.3, -0.5, 2.5))
    gelu = options("Gelu", approximate=pick(rng, False, True))
    for dtype in ("int8", "int16"):
        for name in ("LOGISTIC", "TANH", "RELU", "ABS"):
            yield quantized_case(rng, name, dtype)
        yield quantized_case(rng, "LEAKY_RELU", dtype, leak)
        yield quantized_case(rng, "GELU", dtype, gelu, litert)
        for name in ("EXP", "LOG", "SQRT"):
            yield quantized_case(rng, name, dtype, oracle=litert)
    for name in ("HARD_SWISH", "ELU", "RSQRT"):
        yield quantized_case(rng, name, "int8")
    for name in ("RELU6", "RELU_N1_TO_1", "RELU_0_TO_1"):
        yield quantized_case(rng, name, "int8", oracle=litert)
    yield quantized_case(rng, "RSQRT", "int16", oracle=litert)


@pytest.mark.parametrize("target", TARGETS)
def test_quantized_activations(target):
    check([case for rng in seeds(3) for case in quantized_activations(rng)], target)


def float_activations():
    values = np.concatenate([np.arange(-24, 25) / 4, np.random.default_rng(0).normal(0, 3, 54)])
    values = values.astype("float32")
    for name in (
        "ABS",
        "NEG",
        "SQUARE",
        "SIGN",
        "FLOOR",
        "CEIL",
        "ROUND",
        "SIN",
        "COS",
        "ELU",
        "HARD_SWISH",
        "RELU",
        "RELU6",
        "RELU_N1_TO_1",
        "RELU_0_TO_1",
        "LOGISTIC",
        "TANH",
    ):
        yield fixed_case(name, [values], oracle=litert)
    for name in ("SIN", "COS", "LOGISTIC", "TANH", "ELU"):
        yield fixed_case(name, [values * 12345], oracle=litert)
    for name in ("EXP", "LOG", "SQRT", "RSQRT"):
        yield fixed_case(name, [np.append(values, np.float32([np.inf, -np.inf]))])
    yield fixed_case("LEAKY_RELU", [values], table=options("LeakyRelu", alpha=0.2))
    for approximate in (False, True):
        table = options("Gelu", approximate=approximate)
        yield from (fixed_case("GELU", [values * k], table=table, oracle=litert) for k in (1, 1e4))


@pytest.mark.parametrize("target", TARGETS)
def test_float_activations(target):
    check([*float_activations()], target)


@pytest.mark.parametrize("target", TARGETS[1:])
def test_float_functions_keep_their_relative_precision(target):
    wide, sizes = np.linspace(-80, 80, 501), np.geomspace(1e-30, 1e30, 501)
    inputs = {"EXP": wide, "LOGISTIC": wide, "TANH": sizes, "ELU": -sizes}
    inputs |= {"LOG": np.append(sizes, 1 + wide / 1e4), "SQRT": sizes, "RSQRT": sizes}
    cases = [fixed_case(name, [values.astype("float32")]) for name, values in inputs.items()]
    results = run_module(check(cases, target), [case.runs for case in cases], target)
    for name, case, [[got]] in zip(inputs, cases, results, strict=True):
        expected = EXACT[name](case.runs[0][0].astype(float))
        np.testing.assert_allclose(got, expected, rtol=1e-5, err_msg=name)


def test_one_look_up_serves_int8_alone():
    helper = activation_lut_helper(DType.INT8)
    assert (helper.key, helper.ctype, helper.offset) == ("activation_lut_s8", "int8_t", 128)
    assert activation_lut_helper(DType.INT16) is None
    assert activation_lut_helper(DType.FLOAT32) is None


def test_int16_routines_are_for_logistic_and_tanh():
    assert activation_s16_helper("LOGISTIC").key == "activation_logistic_s16"
    assert activation_s16_helper("tanh").key == "activation_tanh_s16"
    assert activation_s16_helper("HARD_SWISH") is None


def test_each_routine_is_emitted_once_in_the_shared_file():
    g = GraphBuilder()
    for name, dtype in [*SIGMOID_OUTPUTS, ("HARD_SWISH", "int8")] * 2:
        output = g.output([9], dtype, SIGMOID_OUTPUTS.get((name, dtype), (0.05, -100)))
        g.op(name, [g.input([9], dtype, (0.03, 0))], output)
    g.op("NEG", [g.input([9], "float32")], g.output([9], "float32"))
    module = compile_model(load_model(g.build()), CompileOptions("t"))
    keys = [helper.key for helper in collect_activation_helpers(module.layers)]
    assert keys == ["activation_logistic_s16", "activation_lut_s8", "activation_tanh_s16"]
    assert [module.files["t_activations.c"].count(f"void t_{key}(") for key in keys] == [1, 1, 1]
    assert "activation" not in module.files["t_kernels.c"]


def test_a_model_with_no_activations_has_no_file_for_them():
    case = fixed_case("NEG", [np.zeros(3, "float32")])
    module = compile_model(load_model(case.model), CompileOptions("t"))
    assert collect_activation_helpers(module.layers) == []
    assert "t_activations.c" not in module.files
