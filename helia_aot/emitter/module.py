"""Renders a planned model as the files of a C module."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from itertools import count
from typing import Any

from jinja2 import TemplateNotFound

from helia_aot.air.graph import Graph, Model, Node, Tensor
from helia_aot.aot.operators import AotOperator, KernelHelper
from helia_aot.aot.operators.activation_runtime import collect_activation_helpers
from helia_aot.aot.operators.descriptor import CTX, Descriptor
from helia_aot.emitter.symbols import CONSTANT_ALIGNMENT, Owner, RenderedCall, Symbols
from helia_aot.emitter.templating import environment
from helia_aot.memory.placement import MemoryPlan
from helia_aot.options import CompileOptions
from helia_aot.rules import CodeChoice, Selection, TensorKind
from helia_aot.targets.target import Declined

# With more, a C compiler takes seconds over the _run functions and the one that calls them all.
_MOST_LAYERS_IN_FULL = 1024


@dataclass(frozen=True)
class Routine:
    """One emitted copy of a kernel."""

    name: str
    helper: KernelHelper
    code: CodeChoice
    signature: str
    c: str  # Empty if it exists only in assembly.
    assembly: str  # Empty if it exists only in C.
    feature: str | None  # What the assembly needs.
    form: str  # The name of the target whose assembly it is, or "portable".


def distinct_routines(by_layer: dict[Node, list[Routine]]) -> list[Routine]:
    named = {routine.name: routine for used in by_layer.values() for routine in used}
    return [named[name] for name in sorted(named)]


def _declarations(routines: list[Routine]) -> list[str | Descriptor]:
    needed = (one for routine in routines for one in routine.helper.declarations)
    return [*dict.fromkeys([CTX, *needed])]


def _with_numbered_labels(assembly: str) -> str:
    """A label that ends in `%=` has one branch to it, and may recur. Each pair gets a number."""
    mentions: defaultdict[str, count[int]] = defaultdict(count)
    return re.sub(r"(\.L\w+)%=", lambda m: f"{m[1]}{next(mentions[m[1]]) // 2}", assembly)


@dataclass(frozen=True)
class _Layer:
    index: int
    name: str
    may_fail: bool
    has_init: bool
    declarations: str
    definitions: str
    bare_calls: list[RenderedCall]  # If it has no _run, what takes that function's place.


class ModuleEmitter:
    def __init__(
        self,
        model: Model,
        layers: list[AotOperator],
        plan: MemoryPlan,
        options: CompileOptions,
        selection: Selection,
    ) -> None:
        folders = dict.fromkeys(layer.TEMPLATE_FOLDER for layer in layers if layer.TEMPLATE_FOLDER)
        self.symbols = Symbols(model, plan, options, [*folders])
        self._model = model
        self._operators = layers
        self._is_long = len(layers) > _MOST_LAYERS_IN_FULL
        self._plan = plan
        self._options = options
        self._selection = selection
        self._target = options.cpu.core.target
        self._jinja = environment(*folders, target=self._target)
        self._routine = cache(self._render_routine)
        self.routines: dict[Node, list[Routine]] = {}  # Filled in by `files`.

    def files(self) -> dict[str, str]:
        layers = {op.node: self._layer(index, op) for index, op in enumerate(self._operators)}
        for operator in self._operators:
            code, helpers = self._selection.code(operator.node), operator.shared_kernel_helpers()
            self.routines[operator.node] = [self._routine(helper, code) for helper in helpers]
        kernels = distinct_routines(self.routines)
        in_assembly = [kernel for kernel in kernels if kernel.assembly]
        entries = [self._entry(name, graph) for name, graph in self._model.entries.items()]
        graphs = [
            {
                "function": self.symbols.finish(graph),
                "is_entry": graph in self._model.entries.values(),
                "layers": [layers[node] for node in graph.nodes if node in layers],
            }
            for graph in self._model.graphs
        ]
        values = {
            "options": self._options,
            "entries": entries,
            "graphs": graphs,
            "is_long": self._is_long,
            "layers": [*layers.values()],
            "kernels": kernels,
            "declarations": _declarations(kernels),
            "assembly_structs": [d for d in _declarations(in_assembly) if not isinstance(d, str)],
            "regions": self._plan.regions,
            "pools": [*self.symbols.pools.values()],
            "constant_alignment": CONSTANT_ALIGNMENT,
        }
        names = ["config.h", "model.h", "model.c", "layers.h", "kernels.h", "weights.h"]
        names += ["weights.c"] if self.symbols.pools else []
        files = {name: self._render(f"module/{name}.j2", **values) for name in names}
        if in_assembly:
            files[f"{self._target.name}.S"] = self._render("module/assembly.S.j2", **values)
        activations = collect_activation_helpers(self._operators)
        for unit, is_activation in ("activations", True), ("kernels", False):
            if in_unit := [k for k in kernels if (k.helper in activations) == is_activation]:
                files[f"{unit}.c"] = self._render("module/kernels.c.j2", kernels=in_unit)
        files = {f"{self._options.prefix}_{name}": text for name, text in files.items()}
        sources = [name for name in files if not name.endswith(".h")]
        return files | {"CMakeLists.txt": self._render("module/CMakeLists.txt.j2", sources=sources)}

    def _render(self, template: Any, /, **values: Any) -> str:
        return self._jinja.get_or_select_template(template).render(
            prefix=self._options.prefix, **values
        )

    def _layer(self, index: int, operator: AotOperator) -> _Layer:
        node = operator.node
        kind = re.sub(r"[^a-z0-9]+", "_", node.type.lower())
        name = f"{self._options.prefix}_{index}_{kind}"
        inputs, outputs = (
            ", ".join(tensor.describe() for tensor in tensors if not tensor.is_constant)
            for tensors in (node.present_inputs, node.outputs)
        )
        bank = self._selection.bank(TensorKind.CONSTANT, [node])
        owner = Owner(f"layer{index}", node, self._selection.code(node), bank)
        values = self.symbols.finish(operator.template_values, owner) | {
            "name": name,
            "summary": f"{node.describe()}: {inputs} -> {outputs}",
            "has_init": operator.has_init,
            "may_fail": operator.MAY_FAIL,
        }
        is_plain = operator.TEMPLATE == AotOperator.TEMPLATE and not operator.has_init
        bare = values["bare_calls"] = values["run_calls"] if is_plain and self._is_long else []
        headers = [f"operators/{name}.h.j2" for name in (operator.TEMPLATE, AotOperator.TEMPLATE)]
        declarations = "" if bare else self._render(headers, **values)
        definitions = self._render(f"operators/{operator.TEMPLATE}.c.j2", **values)
        return _Layer(
            index, name, operator.MAY_FAIL, operator.has_init, declarations, definitions, bare
        )

    def _render_routine(self, helper: KernelHelper, code: CodeChoice) -> Routine:
        name, prefix = self.symbols.routine(helper, code), self._options.prefix
        parameters = helper.parameters or f"const {prefix}_{helper.struct_kind}_t *__restrict op"
        signature = f"{helper.returns} {name}({parameters.replace('{prefix}', prefix)})"
        values = self.symbols.finish(helper.values, Owner(code=code))
        structs = {one.kind: one for one in helper.declarations if not isinstance(one, str)}
        values = {"op": helper.descriptor, "structs": structs} | values
        values |= {"name": name, "signature": signature}
        try:
            assembly = _with_numbered_labels(self._assembly(helper, values))
        except Declined:
            assembly = ""
        try:
            c = self._render(f"kernels/{helper.template or helper.key}.c.j2", **values)
        except TemplateNotFound:
            if not assembly:
                raise
            c = ""
        if not (assembly and self._target.assembly) or (code.portable and c):
            return Routine(name, helper, code, signature, c, "", None, "portable")
        feature = self._target.assembly.feature_of(assembly, helper.helium)
        return Routine(name, helper, code, signature, c, assembly, feature, self._target.name)

    def _assembly(self, helper: KernelHelper, values: dict[str, Any]) -> str:
        target, template = self._target, helper.template or helper.key
        if not target.assembly:
            return ""
        is_declared = any(feature.name == helper.helium for feature in target.assembly.features)
        if is_declared or template in target.assembly_templates:
            body = self._render(f"kernels/{template}.S.j2", **values)
            return body if body.strip() else ""
        return target.assembly.generate(template, values) if target.assembly.generate else ""

    def _entry(self, name: str, graph: Graph) -> dict[str, Any]:
        def port(tensor: Tensor) -> dict[str, Any]:
            return {"tensor": tensor, "pointer": self.symbols.finish(tensor)}

        inputs, outputs = [*map(port, graph.inputs)], [*map(port, graph.outputs)]
        return {"name": name, "inputs": inputs, "outputs": outputs}
