"""The compiler from end to end: `load_model`, then `compile_model`."""

from collections import ChainMap
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from helia_aot.air.graph import Model, Node
from helia_aot.air.verifier import verify
from helia_aot.analysis.liveness import live_nodes
from helia_aot.aot.operators import AotOperator
from helia_aot.aot.operators.control.loop import run_counts
from helia_aot.c_text import is_c_identifier
from helia_aot.converters.litert.input_sizes import InputSizes
from helia_aot.converters.litert.reader import read_model
from helia_aot.emitter.budgets import BankUse, check_budgets
from helia_aot.emitter.module import ModuleEmitter, Routine, distinct_routines
from helia_aot.emitter.symbols import ConstantPool
from helia_aot.errors import CompileError, Obstacle, Unsupported
from helia_aot.limits import MAX_FILE_BYTES
from helia_aot.memory.placement import MemoryPlan
from helia_aot.memory.windows import Windows
from helia_aot.options import CompileOptions
from helia_aot.registry import RegistryContext
from helia_aot.rules import Bank, Selection
from helia_aot.targets.cpus import Cpu
from helia_aot.transforms.dense_lists import make_lists_dense
from helia_aot.transforms.first_values import run_initialisers
from helia_aot.transforms.inference import infer
from helia_aot.transforms.pipeline import BEFORE_EMISSION, ON_LOAD, run_passes

__all__ = ["CompileOptions", "CompiledModule", "Cpu", "InputSizes", "compile_model", "load_model"]


@dataclass(frozen=True)
class CompiledModule:
    options: CompileOptions
    files: dict[str, str]
    model: Model  # As it was emitted, after fusion and lowering.
    layers: list[AotOperator]  # Those with code. `<prefix>_TRACE` is given an index into this.
    plan: MemoryPlan
    pools: list[ConstantPool]
    routines: dict[Node, list[Routine]]  # What each layer calls, directly or not.

    @property
    def weights_bytes(self) -> int:
        return sum(pool.size for pool in self.pools)

    @property
    def ram_bytes(self) -> int:
        return sum(region.size for region in self.plan.regions)

    @cached_property
    def _runs(self) -> ChainMap[Node, int]:
        return ChainMap(*map(run_counts, self.model.entries.values()))

    @cached_property
    def macs(self) -> dict[Node, int]:
        """Each layer's multiply-accumulates in one run, over all rounds of the loops round it."""
        return {layer.node: layer.macs() * self._runs[layer.node] for layer in self.layers}

    @property
    def rough_cycles(self) -> int:
        """An estimate from the target's costs, for a computer that cannot emulate a run."""
        costs = self.options.cpu.core.target.costs
        return sum(costs.cycles(layer) * self._runs[layer.node] for layer in self.layers)

    @property
    def kernels(self) -> list[Routine]:
        return distinct_routines(self.routines)

    @property
    def banks(self) -> list[BankUse]:
        return [*map(self._use_of, self.options.rules.banks)]

    def bytes_placed_outside(self, section: str) -> int:
        return sum(use.size for use in self.banks if use.bank.section not in (None, section))

    def _use_of(self, bank: Bank) -> BankUse:
        regions = [region for region in self.plan.regions if region.bank == bank]
        return BankUse(bank, regions, [pool for pool in self.pools if pool.bank == bank])


def load_model(
    source: Path | bytes, registry: RegistryContext | None = None, sizes: InputSizes | None = None
) -> Model:
    """A checked and simplified graph, or a CompileError that lists every obstacle."""
    registry = registry or RegistryContext.default()
    content = source if isinstance(source, bytes) else _read(source)
    model, obstacles = read_model(content, registry, sizes or InputSizes())
    for graph in model.graphs:
        graph.nodes = live_nodes(graph.nodes, graph.outputs)
    verify(model, obstacles)
    infer(model, registry, obstacles)
    if make_lists_dense(model):
        infer(model, registry)
    run_initialisers(model, registry)
    run_passes(ON_LOAD, model, registry)
    return model


def compile_model(
    model: Model, options: CompileOptions, registry: RegistryContext | None = None
) -> CompiledModule:
    """The C module, in memory. `model` is left as it was."""
    if not is_c_identifier(options.prefix):
        advice = "Use ASCII letters, digits and underscores, starting with a letter."
        raise CompileError(Obstacle("the prefix", f"{options.prefix!r} is no C name", advice))
    target = options.cpu.core.target
    registry = registry or RegistryContext.default()
    selection = Selection(options.rules, model, {*registry.operators, *target.operators})
    registry = registry.for_target(target, selection)
    given, model = model, model.copy()
    run_passes(BEFORE_EMISSION, model, registry)
    operators = _resolve_operators(model, registry)
    make_plan = partial(MemoryPlan, model, operators, selection, target)
    Windows(model, operators, target, partial(_resolve, registry), make_plan).choose()
    verify(model)
    plan = make_plan()
    plan.settle()
    layers = [operator for node, operator in operators.items() if not plan.is_free(node)]
    emitter = ModuleEmitter(model, layers, plan, options, selection)
    files = emitter.files()
    pools = [*emitter.symbols.pools.values()]
    module = CompiledModule(options, files, model, layers, plan, pools, emitter.routines)
    check_budgets(module.banks, plan, given)
    return module


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        problem = f"it cannot be read ({error.strerror})"
        raise CompileError(Obstacle(str(path), problem, "Check the path.")) from error


def _resolve_operators(model: Model, registry: RegistryContext) -> dict[Node, AotOperator]:
    operators, obstacles = {}, []
    for node in model.nodes:
        try:
            operators[node] = _resolve(registry, node)
        except Unsupported as refusal:
            obstacles.append(refusal.at(node.describe()))
    if obstacles:
        raise CompileError(*obstacles)
    return operators


def _resolve(registry: RegistryContext, node: Node) -> AotOperator:
    operator = registry.operator_for(node)
    operator.resolve()
    _ = operator.template_values
    return operator
