from pathlib import Path

import pytest

from helia_aot.compiler import CompileOptions, InputSizes, compile_model, load_model
from helia_aot.errors import CompileError, InputShapeError, OpenAxisError
from tests.support.model_builder import GraphBuilder


def negation(signature, stored=None, op="NEG"):
    g = GraphBuilder()
    shape = stored or [abs(size) for size in signature]
    g.op(op, [g.input(shape, "float32")], g.output(shape, "float32"))
    g.graph.tensors[0].shapeSignature = signature
    return g.build()


@pytest.mark.parametrize(
    ("model", "sizes", "shape"),
    [
        (negation([-1, 50, 6]), InputSizes(), (1, 50, 6)),
        (negation([-1, 50, 6]), InputSizes(window=100), (1, 50, 6)),
        (negation([-1, -1, 6]), InputSizes(window=100), (1, 100, 6)),
        (negation([-1, -1, 6]), InputSizes(window=1), (1, 1, 6)),
        (negation([-1]), InputSizes(window=400), (400,)),
        (negation([1, -1, 6], stored=[1, 80, 6]), InputSizes(), (1, 80, 6)),
        (negation([-1, -1, -1, 1]), InputSizes(((2, 96, 48, 1),)), (2, 96, 48, 1)),
    ],
)
def test_an_open_axis_takes_the_size_given(model, sizes, shape):
    graph = load_model(model, sizes=sizes).main
    assert graph.inputs[0].shape == graph.outputs[0].shape == shape


@pytest.mark.parametrize(
    ("model", "sizes", "axes"),
    [
        (negation([-1, -1, 6]), InputSizes(), (1,)),
        (negation(None, stored=[1, -1, 6]), InputSizes(), (1,)),
        (negation([-1]), InputSizes(), (0,)),
        (negation([-1, -1, -1, 1]), InputSizes(window=96), (1, 2)),
    ],
)
def test_an_open_axis_is_never_guessed(model, sizes, axes):
    with pytest.raises(OpenAxisError, match="--input-shape") as caught:
        load_model(model, sizes=sizes)
    assert (caught.value.name, caught.value.axes) == ("t0", axes)


@pytest.mark.parametrize(
    "shapes", [[(1, 100, 3)], [(100, 6)], [(1, 0, 6)], [(1, 10**9, 6)], [(1, 9, 6)] * 2]
)
def test_a_shape_must_fit_the_model(shapes):
    with pytest.raises(InputShapeError):
        load_model(negation([-1, -1, 6]), sizes=InputSizes(tuple(shapes)))


def test_no_size_is_asked_for_a_model_that_cannot_compile():
    with pytest.raises(CompileError, match="MyStep"):
        load_model(negation([-1, -1, 6], op="MyStep"))


def test_a_loop_has_the_macs_of_all_its_steps():
    model = load_model(Path(__file__).parents[2] / "keras_exports/simple_rnn_with_state_f32.tflite")
    module = compile_model(model, CompileOptions())
    steps, (*_, body) = model.main.inputs[0].shape[1], module.model.graphs[:-1]
    inside = [layer for layer in module.layers if layer.node in body.nodes and layer.macs()]
    assert {module.macs[layer.node] / layer.macs() for layer in inside} == {steps}
