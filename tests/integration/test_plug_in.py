import json
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from flatbuffers import flexbuffers

import packager
from examples.custom_operator.soft_shrink import customize
from helia_aot.compiler import CompileOptions, compile_model, load_model
from helia_aot.errors import CompileError
from helia_aot.registry import RegistryContext
from tests.support.batch import TARGETS, Case, check
from tests.support.cli import EXAMPLES, bento_pack
from tests.support.model_builder import GraphBuilder, options
from tests.support.wide_layers import FloatStack


def shrinking(size=7, output="float32", **attributes):
    g = GraphBuilder()
    stored = bytes(flexbuffers.Dumps(attributes))
    g.op("SoftShrink", [g.input([size], "float32")], g.output([size], output), None, stored)
    return g.build()


def by_definition(model, runs):
    return [[np.sign(x) * np.maximum(np.abs(x) - 0.5, 0)] for (x,) in runs]


@pytest.mark.parametrize("target", TARGETS)
def test_the_example_runs(target):
    cases = [Case(shrinking(size, threshold=0.5), oracle=by_definition) for size in (1, 4, 39)]
    module = check(cases, target, registry=RegistryContext.default([customize]))
    assert not module or module.plan.read_slack == 32


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (shrinking(), "no attribute `threshold`"),
        (shrinking(threshold=-1.0), "threshold is -1.0"),
        (shrinking(output="int8", threshold=1.0), "output is float32, but found int8"),
    ],
    ids=["missing", "negative", "int8"],
)
def test_the_example_refuses(tmp_path, model, reason):
    (tmp_path / "m.tflite").write_bytes(model)
    with pytest.raises(CompileError, match=reason):
        packager.compile(tmp_path / "m.tflite", customizers=[customize])


def all_fusible():
    """A max pool, a batch norm, a dense layer's bias and a swish, in floats."""
    x = FloatStack(np.random.default_rng(0), (1, 4, 4, 3)).conv(8, (1, 1)).pool((2, 2))

    def then(kind, *operands):
        table = options(kind.title()) if operands else None
        return x.add(kind, operands, x.shape, None, table).tensor

    constant = x.g.constant(np.linspace(1, 2, 8), "float32")
    then("RELU")
    then("MUL", constant)
    then("ADD", constant)
    weights = x.g.constant(x.rng.normal(size=(8, 32)), "float32")
    x.add("FULLY_CONNECTED", [weights], (1, 8), None, options("FullyConnected"))
    total = then("ADD", constant)
    then("LOGISTIC")
    then("MUL", total)
    return load_model(x.build())


@pytest.mark.parametrize("kind", ["MAX_POOL_2D", "MUL", "ADD", "LOGISTIC"])
def test_no_fused_kernel_takes_the_place_of_a_replaced_operator(kind):
    model, registry = all_fusible(), RegistryContext.default()

    def layers():
        module = compile_model(model, CompileOptions(), registry)
        return [layer.node.type for layer in module.layers].count(kind)

    assert layers() == 0
    for built_in in registry.operators[kind][::-1]:
        registry.register_operator(type("Own", (built_in,), {"__module__": "plug_in"}))
    assert layers() == [node.type for node in model.nodes].count(kind)


def test_an_installed_plug_in_reaches_the_command_line(tmp_path):
    model, site = tmp_path / "m.tflite", tmp_path / "site"
    model.write_bytes(shrinking(threshold=0.5))
    refused = bento_pack("compile", model, "-o", tmp_path / "c")
    assert refused.returncode == 2 and "SoftShrink" in refused.stderr

    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=EXAMPLES / "custom_operator", check=True, capture_output=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(site)
    installed = {"PYTHONPATH": str(site)}
    done = bento_pack("compile", model, "-o", tmp_path / "c", "--json", env=installed)
    assert json.loads(done.stdout)["kernels"] == {"m_soft_shrink": "helium"}
