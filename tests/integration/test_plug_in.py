import json
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from flatbuffers import flexbuffers

import packager
from examples.custom_operator.soft_shrink import customize
from helia_aot.errors import CompileError
from helia_aot.registry import RegistryContext
from tests.support.batch import TARGETS, Case, check
from tests.support.cli import EXAMPLES, bento_pack
from tests.support.model_builder import GraphBuilder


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
