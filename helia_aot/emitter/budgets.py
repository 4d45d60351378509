"""What each bank holds, and the refusal when that is more than its budget."""

from collections.abc import Sequence
from dataclasses import dataclass

from helia_aot.air.graph import Model, Node
from helia_aot.emitter.symbols import ConstantPool
from helia_aot.errors import CompileError, Obstacle
from helia_aot.memory.placement import MemoryPlan, Region
from helia_aot.rules import Bank


@dataclass(frozen=True)
class BankUse:
    bank: Bank
    regions: Sequence[Region]
    pools: Sequence[ConstantPool]

    @property
    def size(self) -> int:
        return sum(region.size for region in self.regions) + sum(pool.size for pool in self.pools)

    def needed_by(self, node: Node, step: int) -> int:
        constants = (constant for pool in self.pools for constant in pool.constants.values())
        own = sum(constant.array.nbytes for constant in constants if constant.reader is node)
        return own + sum(region.bytes_in_use(step) for region in self.regions)


def check_budgets(uses: Sequence[BankUse], plan: MemoryPlan, given: Model) -> None:
    """`given` is the model before fusion and lowering, whose layers the user knows."""
    over = [use for use in uses if use.bank.budget is not None and use.size > use.bank.budget]
    if over:
        raise CompileError(*(_overflow(use, plan, given) for use in over))


def _overflow(use: BankUse, plan: MemoryPlan, given: Model) -> Obstacle:
    problem = f"it needs {use.size:,} bytes, and its budget is {use.bank.budget:,}"
    steps = {node: step for node, step in plan.liveness.steps.items() if not plan.is_free(node)}
    needs = {step: use.needed_by(node, step) for node, step in steps.items()}
    layers = {node.id: node for node in given.nodes if node.id[:1].isdigit()}
    if known := [node for node in steps if node.id in layers]:
        # A copy that the compiler has added counts towards the nearest layer.
        peak = max(needs, key=needs.__getitem__)
        layer = layers[min(known, key=lambda node: abs(steps[node] - peak)).id]
        problem += f". The peak is at {layer.describe()}, which uses {needs[peak]:,}"
    advice = "Raise the budget, send that layer's tensors to another bank, or shrink the layer."
    return Obstacle(f"the bank {use.bank.name}", problem, advice)
