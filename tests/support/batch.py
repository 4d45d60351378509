"""Checks many small models against an oracle, compiled together into one image.

@pytest.mark.parametrize("target", TARGETS)
def test_add(target):
    check([Case(random_add(rng)) for rng in seeds(40)], target)
"""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile

from helia_aot.air.graph import Model
from helia_aot.compiler import CompileOptions, compile_model, load_model
from helia_aot.interpreter import Interpreter
from helia_aot.registry import RegistryContext
from packager.commands.measure.emulator import build_plugin
from packager.native import toolchain
from tests.support.oracles import tflm

HERE = Path(__file__).parent
# "numpy" is the operators' own arithmetic; "host" is the portable C, under sanitizers.
TARGETS = ["numpy", "host", pytest.param("cortex-m55", marks=pytest.mark.qemu)]
SANITIZERS = ("-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all")


@dataclass
class Case:
    model: bytes
    runs: list | None = None  # The inputs of each run. By default, random and extreme ones.
    oracle: Callable = tflm
    tolerance: float = 1e-5  # For floats, relative to the largest expected value, or to 1.
    steps: int = 0  # For integers.
    label: str = ""


def seeds(count, first=0):
    return [np.random.default_rng(seed) for seed in range(first, first + count)]


def random_runs(graph, rng):
    """Two runs over each input's whole range, one on its rails, and one near real zero."""

    def values(tensor, kind):
        dtype, shape = tensor.dtype.numpy, tensor.shape
        if dtype.kind == "f":
            return np.asarray(rng.normal(0, [1, 1, 8, 0.1][kind], shape), dtype)
        if dtype.kind == "b":
            return np.asarray(rng.random(shape) < 0.5)
        low, high = tensor.dtype.limits if dtype.itemsize < 4 else (-1000, 1000)
        if kind == 2:
            return np.asarray(rng.choice([low, high], shape), dtype)
        if kind == 3:
            low, high = max(low, tensor.zero_point - 8), min(high, tensor.zero_point + 8)
        return np.asarray(rng.integers(low, high, shape, endpoint=True), dtype)

    return [[values(tensor, kind) for tensor in graph.inputs] for kind in range(4)]


def check(cases, target, *, registry=None, compiler=None, flags=()):
    """Returns the compiled module, for a test that also looks at which kernels were chosen."""
    registry = registry or RegistryContext.default()
    models = [load_model(case.model, registry) for case in cases]
    runs = [
        case.runs or random_runs(model.main, np.random.default_rng(index))
        for index, (case, model) in enumerate(zip(cases, models, strict=True))
    ]
    module = None
    if target == "numpy":
        interpreters = [Interpreter(model, registry) for model in models]
        results = [[*map(one.run, inputs)] for one, inputs in zip(interpreters, runs, strict=True)]
    else:
        merged = Model({f"m{index}": model.main for index, model in enumerate(models)})
        module = compile_model(merged, CompileOptions("t"), registry)
        results = run_module(module, runs, target, compiler, flags)
    for index, (case, inputs, got) in enumerate(zip(cases, runs, results, strict=True)):
        nodes = "; ".join(
            f"{node.type} {[tensor.describe() for tensor in node.present_inputs]} {node.options}"
            for node in models[index].main.nodes[:4]
        )
        for run, expected in enumerate(case.oracle(case.model, inputs)):
            for mine, theirs in zip(got[run], expected, strict=True):
                _compare(mine, theirs, case, f"case {index} {case.label}, run {run}: {nodes}")
    return module


def _compare(got, expected, case, what):
    assert got.dtype == expected.dtype, what
    assert got.shape == expected.shape or got.size == expected.size == 1, what
    allowed = case.steps
    if expected.dtype.kind == "f":
        allowed = case.tolerance * np.abs(expected[np.isfinite(expected)]).max(initial=1)
    got, expected = got.astype(np.float64).ravel(), expected.astype(np.float64).ravel()
    np.testing.assert_allclose(got, expected, rtol=0, atol=allowed, err_msg=what)


def run_module(module, runs, target, compiler=None, flags=()):
    """The outputs of each run of each entry, for a module with the prefix `t`."""
    compiler = compiler or toolchain.find_compiler(target)
    if target == "host":
        compiler = replace(compiler, command=(*compiler.command, *SANITIZERS), compile_flags=())
    with TemporaryDirectory() as name:
        folder = Path(name)
        for file, text in (module.files | {"batch.h": _entry_table(module, runs)}).items():
            (folder / file).write_text(text)
        feed = (values.tobytes() for entry in runs for inputs in entry for values in inputs)
        (folder / "in.bin").write_bytes(b"".join(feed))
        image = compiler.build(
            [HERE / "batch_driver.c", *sorted(folder.glob("*.[cS]"))],
            folder / "image.elf",
            flags=["-Wall", "-Wextra", "-Werror", "-g0", f"-I{folder}", *flags],
            link_flags=[] if target == "host" else [f"-T{HERE / 'batch.ld'}"],
        )
        command = [image] if target == "host" else _strict_qemu(image, target)
        done = subprocess.run(
            command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=300
        )
        written = memoryview((folder / "out.bin").read_bytes())
    results = []
    for (entry, graph), inputs in zip(module.model.entries.items(), runs, strict=True):
        results.append([[] for _ in inputs])
        for outputs in results[-1]:
            for tensor in graph.outputs:
                assert len(written) >= tensor.nbytes, (
                    f"exit status {done.returncode} in {entry}: "
                    f"{[node.type for node in graph.nodes]}\n{done.stderr.decode()}"
                )
                values = np.frombuffer(written[: tensor.nbytes], tensor.dtype.numpy)
                outputs.append(values.reshape(tensor.shape))
                written = written[tensor.nbytes :]
    assert done.returncode == 0, done.stderr.decode()
    return results


def _strict_qemu(image, cpu):
    with image.open("rb") as file:
        symbols = ELFFile(file).get_section_by_name(".symtab")
        found = (symbols.get_symbol_by_name(name) for name in ("t_weights", "t_arena", "t_state"))
        spans = [(hits[0]["st_value"], hits[0]["st_size"]) for hits in found if hits]
    objects = "".join(f",object={start}:{start + size}" for start, size in spans)
    return [*toolchain.qemu_command(image, cpu), "-plugin", f"{_strict_memory()[1]}{objects}"]


@cache
def _strict_memory():
    folder = TemporaryDirectory()
    return folder, build_plugin(HERE / "strict_memory.c", Path(folder.name))


def _entry_table(module, runs):
    arena = module.plan.regions[0]
    operators = {operator.node: operator for operator in module.layers}
    lines = [
        '#include "t_model.h"',
        f"#define ARENA_BYTES {arena.size}",
        "extern uint8_t t_arena[];",
        "static const entry_t entries[] = {",
    ]
    for (name, graph), inputs in zip(module.model.entries.items(), runs, strict=True):
        tensors = [tensor for inner in graph.with_subgraphs() for tensor in inner.inputs]
        for node in (node for inner in graph.with_subgraphs() for node in inner.nodes):
            tensors += node.outputs
            tensors += operators[node].named_tensors.values() if node in operators else []
        used = set(tensors)
        ends = (at + buffer.size for buffer, at in arena.offsets.items() if buffer.tensor in used)
        sizes = (
            "(const int32_t[]){" + "".join(f"{tensor.nbytes}, " for tensor in ports) + "-1}"
            for ports in (graph.inputs, graph.outputs)
        )
        functions = f"t_{name}_run, t_{name}_input, t_{name}_output"
        lines.append(f"{{{functions}, {len(inputs)}, {max(ends, default=0)}, {', '.join(sizes)}}},")
    return "\n".join([*lines, "{0}};\n"])
