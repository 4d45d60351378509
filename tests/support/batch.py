"""Checks many small models against an oracle, compiled together into one image.

@pytest.mark.parametrize("target", TARGETS)
def test_add(target):
    check([Case(random_add(rng)) for rng in seeds(40)], target)
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest

from helia_aot.air.graph import Model
from helia_aot.compiler import CompileOptions, Cpu, compile_model, load_model
from helia_aot.interpreter import Interpreter
from helia_aot.registry import RegistryContext
from packager.commands.verify.drivers import record_of
from packager.native import qemu, toolchain
from packager.native.build import building
from packager.native.elf import read_elf
from packager.native.program import DRIVER, REPLAY, StoppedError, start_image
from tests.support.oracles import tflm

HERE = Path(__file__).parent
# "numpy" is the operators' own arithmetic, and "host" is the C branch of the Cortex-M55's folder,
# under sanitizers. The rest are a core for each tuned target, on QEMU. `check` also takes any other
# core, and "portable": the folder that `--cpu host` writes, under sanitizers.
TARGETS = [
    "numpy",
    "host",
    pytest.param("cortex-m55", marks=pytest.mark.qemu),
    pytest.param("cortex-m4", marks=[pytest.mark.qemu, pytest.mark.slow]),
    pytest.param("cortex-m0plus", marks=[pytest.mark.qemu, pytest.mark.slow]),
]
SMALL_CORES = [
    "portable",
    *(pytest.param(cpu, marks=pytest.mark.qemu) for cpu in ("cortex-m4", "cortex-m0plus")),
]
SANITIZERS = ("-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all")
ARRAYS = ("t_weights", "t_arena", "t_state")  # An access just outside one of these is a failure.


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
        module = compile_model(merged, CompileOptions("t", cpu_of(target)), registry)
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


def cpu_of(target):
    """The one to compile for."""
    return Cpu({"host": Cpu.CORTEX_M55, "portable": Cpu.HOST}.get(target, target))


def templates_of(module):
    """Of each routine in it."""
    return [routine.helper.template or routine.helper.key for routine in module.kernels]


def _compare(got, expected, case, what):
    assert got.dtype == expected.dtype, what
    assert got.shape == expected.shape or got.size == expected.size == 1, what
    allowed = case.steps
    if expected.dtype.kind == "f":
        allowed = case.tolerance * np.abs(expected[np.isfinite(expected)]).max(initial=1)
    got, expected = got.astype(np.float64).ravel(), expected.astype(np.float64).ravel()
    np.testing.assert_allclose(got, expected, rtol=0, atol=allowed, err_msg=what)


def checked_compiler(cpu):
    """On the host, the sanitizers watch what it builds."""
    compiler = toolchain.find_compiler(cpu)
    if cpu != "host":
        return compiler
    return replace(compiler, command=(*compiler.command, *SANITIZERS), compile_flags=())


def run_module(module, runs, target, compiler=None, flags=()):
    """The outputs of each run of each entry, for a module with the prefix `t`."""
    target = "host" if target == "portable" else target
    driver = {"batch.h": _entry_table(module), DRIVER: (HERE / "batch_driver.c").read_text()}
    flags = ["-Wall", "-Wextra", "-Werror", *flags]
    with building(module.files | driver, compiler or checked_compiler(target), flags) as build:
        image = build.link_program(REPLAY, apart=ARRAYS)
        options = [] if target == "host" else _strict_memory_option(image, target)
        with start_image(image, target, None, options) as program:
            entries = enumerate(zip(module.model.entries.items(), runs, strict=True))
            return [_run_entry(program, n, *entry, inputs) for n, (entry, inputs) in entries]


def _run_entry(program, index, name, graph, runs):
    items = [
        np.uint32([index, number]).tobytes() + b"".join(values.tobytes() for values in inputs)
        for number, inputs in enumerate(runs)
    ]
    program.record, where = record_of(graph.outputs), f"{name}: {[n.type for n in graph.nodes]}"
    try:
        records = program.run(np.array(items)).records
    except StoppedError as error:
        raise AssertionError(f"{error.problem} In {where}") from None
    assert len(records) == len(runs), f"a write beyond the entry's tensors, in {where}"
    return [[*map(np.asarray, record)] for record in records]


def _strict_memory_option(image, cpu):
    symbols = read_elf(image.read_bytes(), any_machine=True).symbols
    spans = (f"object={s.address}:{s.address + s.size}" for s in symbols if s.name in ARRAYS)
    is_riscv = Cpu(cpu).core.architecture == "riscv"
    return qemu.plugin_option(_strict_memory()[1], *spans, *["aligned=always"] * is_riscv)


@cache
def _strict_memory():
    folder = TemporaryDirectory()
    return folder, qemu.build_plugin(HERE / "strict_memory.c", Path(folder.name), "cortex-m55")


def _entry_table(module):
    arena = module.plan.regions[0]
    operators = {operator.node: operator for operator in module.layers}
    lines = [
        '#include "t_model.h"',
        f"#define ARENA_BYTES {arena.size}",
        "extern uint8_t t_arena[];",
        "static const entry_t entries[] = {",
    ]
    for name, graph in module.model.entries.items():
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
        lines.append(f"{{{functions}, {max(ends, default=0)}, {', '.join(sizes)}}},")
    return "\n".join([*lines, "};\n"])
