"""A compiled model's layers, as reports show them."""

from dataclasses import asdict, dataclass

from helia_aot.aot.operators import KernelCall
from helia_aot.compiler import CompiledModule


@dataclass(frozen=True)
class Layer:
    index: int  # In the module's layers, and in its C names.
    id: str  # As in the file and in the rules. Layers that came from one node share it.
    type: str
    output: str
    kernel: str  # The routines that it calls itself.
    form: str  # The target whose assembly some routine under it is in, or else "portable".
    macs: int

    def as_json(self) -> dict[str, object]:
        return asdict(self) | {"helium": self.form == "helium"}


def describe_layers(module: CompiledModule) -> list[Layer]:
    """In the order in which they start, so a loop's body follows the loop."""
    steps = [module.plan.liveness.steps[operator.node] for operator in module.layers]
    return [_describe(index, module) for index in sorted(range(len(steps)), key=steps.__getitem__)]


def _describe(index: int, module: CompiledModule) -> Layer:
    operator = module.layers[index]
    node, routines = operator.node, module.routines[operator.node]
    calls = operator.template_values.get("run_calls", ())
    helpers = [call.helper for call in calls if isinstance(call, KernelCall)]
    helpers = helpers or [routine.helper for routine in routines]
    return Layer(
        index=index,
        id=node.id,
        type=node.type,
        output=node.output.describe() if node.outputs else "",
        kernel=", ".join(dict.fromkeys(helper.template or helper.key for helper in helpers)),
        form=next((r.form for r in routines if r.form != "portable"), "portable"),
        macs=module.macs[node],
    )
