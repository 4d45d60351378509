import inspect

import numpy as np
import pytest

from helia_aot.air.enums import DType
from helia_aot.air.graph import Node, Tensor
from helia_aot.aot.operators import _AOT_OPERATOR_CLASSES, AotOperator, CtxBufUsage, operators_in
from helia_aot.aot.operators.kernel_runtime import leaves
from helia_aot.compiler import CompileOptions, compile_model, load_model
from helia_aot.errors import CompileError, Unsupported
from tests.support.cli import MODELS
from tests.support.int8_layers import Stack
from tests.support.model_builder import GraphBuilder, options


def compiled(model):
    return compile_model(load_model(model), CompileOptions())


def convolution():
    return Stack(GraphBuilder(), np.random.default_rng(0), (1, 6, 6, 8)).conv(8, (3, 3)).build()


def softmax(depth):
    g = GraphBuilder()
    source, result = (
        g.input([1, depth], "int8", (0.1, 0)),
        g.output([1, depth], "int8", (2**-8, -128)),
    )
    g.op("SOFTMAX", [source], result, options("Softmax", beta=1.0))
    return g.build()


def plug_in(usage, *backing, **scratch):
    declarations = {"CTX_BUF_USAGE": usage, "CTX_BUF_BACKING_TENSOR_NAMES": backing}
    operator = type("PlugIn", (AotOperator,), declarations)(Node("PLUG_IN", [], []))
    operator.named_tensors = {name: Tensor(name, DType.INT8, (n,)) for name, n in scratch.items()}
    return operator


BUILT_INS = [*_AOT_OPERATOR_CLASSES, *operators_in("helia_aot.targets")]


@pytest.mark.parametrize("operator", BUILT_INS, ids=lambda operator: operator.__name__)
def test_a_built_in_declares_its_usage(operator):
    assert isinstance(operator.CTX_BUF_USAGE, CtxBufUsage)
    if operator.CTX_BUF_USAGE is CtxBufUsage.CONDITIONAL:
        assert operator.ctx_buf_required is not AotOperator.ctx_buf_required
        assert "compute_scratch_size" not in inspect.getsource(operator.ctx_buf_required)


@pytest.mark.parametrize("model", [convolution(), softmax(200)], ids=["required", "conditional"])
def test_the_guard_fires_when_sizing_is_forced_to_zero(monkeypatch, model):
    layer = compiled(model).layers[-1]
    assert layer.ctx_buf_required()
    monkeypatch.setattr(type(layer), "compute_scratch_size", lambda self: 0)
    with pytest.raises(CompileError, match=rf"node 0 .*{type(layer).__name__} needs ctx\.buf"):
        compiled(model)


def test_a_conditional_operator_may_go_without():
    (layer,) = compiled(softmax(3)).layers
    assert layer.CTX_BUF_USAGE is CtxBufUsage.CONDITIONAL and layer.ctx == {"buf": None}


@pytest.mark.parametrize("usage", [None, CtxBufUsage.NO_CTX, CtxBufUsage.IGNORED])
def test_the_guard_passes_over_a_plug_in_that_needs_nothing(usage):
    operator = plug_in(usage)
    operator.resolve()
    assert operator.ctx == {"buf": None}


def test_a_plug_in_with_no_declaration_skips_the_guard():
    operator = plug_in(None)
    operator.ctx_buf_required = lambda: pytest.fail("the guard ran")
    operator.resolve()


def test_only_a_named_tensor_that_is_not_empty_backs_the_buffer():
    for unbacked in {"other": 8}, {"rows": 0}:
        with pytest.raises(Unsupported, match=r"needs ctx\.buf"):
            plug_in(CtxBufUsage.REQUIRED, "rows", **unbacked).resolve()
    for backing in ["rows"], []:
        operator = plug_in(CtxBufUsage.REQUIRED, *backing, empty=0, rows=8)
        operator.resolve()
        assert operator.ctx["buf"].name == "rows"


@pytest.mark.parametrize("name", ["imu_attention_int8", "imu_cnn_int16x8", "imu_cnn_f32"])
def test_declarations_match_what_kernels_are_passed(name):
    for layer in compiled(MODELS / f"{name}.tflite").layers:
        scratch = layer.ctx["buf"]
        passed = {id(getattr(leaf, "tensor", leaf)) for leaf in leaves(layer.template_values)}
        if layer.CTX_BUF_USAGE is CtxBufUsage.NO_CTX:
            assert scratch is None, layer.node.describe()
        elif layer.ctx_buf_required():
            assert id(scratch) in passed, layer.node.describe()
