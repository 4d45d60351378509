"""All that can be known about a model without a board or data."""

from contextlib import ExitStack
from dataclasses import dataclass, replace

from firmware_stubs import STUBS
from helia_aot.compiler import CompiledModule, Cpu
from helia_aot.errors import CompileError
from helia_aot.memory.placement import Region
from helia_aot.rules import TensorKind
from packager.base.errors import InputError
from packager.base.interaction import SILENT
from packager.card.draft import Draft
from packager.commands.measure.footprint import (
    Footprint,
    footprint,
    section_sizes,
    without_sections,
)
from packager.commands.measure.layers import Layer, describe_layers
from packager.commands.measure.npu_comparison import Comparison, compare
from packager.engine.contract import FIRMWARE_MACRO, FOR_THE_KIT, WEIGHTS_SECTION, Pack, PackOptions
from packager.native import toolchain
from packager.native.build import building
from packager.native.elf import Image
from packager.outputs.aim.make import compile_for_pack, wrap_module
from packager.outputs.module import make_module
from packager.outputs.npu.original import settle_original
from packager.recipe.resolve import resolve_recipe
from packager.recipe.units import WrongUnitsError
from packager.sdk.limits import WEIGHTS_FREE_WITH_SIX_MODELS

# The room below the flash wall is not published. Adding this much code broke the vendor's link.
CODE_THAT_BROKE_THE_LINK = 36 * 1024

_ENGINE_HEADERS = STUBS / "proj_cm55/modules/ai_models"


@dataclass(frozen=True)
class Kernel:
    name: str
    form: str
    size: int


@dataclass(frozen=True)
class ArenaPicture:
    name: str
    size: int
    spans: list[list[range]]  # What is in use during each layer.

    @property
    def in_use(self) -> list[int]:
        return [sum(map(len, spans)) for spans in self.spans]


@dataclass(frozen=True)
class Placement:
    """Bytes in each of the board's memories."""

    weights_section: int
    below_wall: int
    dtcm: int


@dataclass(frozen=True)
class Inspection:
    module: CompiledModule
    compiler: str
    layers: list[Layer]
    kernels: list[Kernel]  # Those that are left after linking.
    footprint: Footprint
    arenas: list[ArenaPicture]
    pack: Pack | None
    placement: Placement | None  # The pack's, or else the module's. Only for the kit's core.
    comparison: Comparison | None  # With the kit's NPU. None for another core.
    obstacles: list[str]  # What would stop `add-model`. What stops compiling is raised instead.

    @property
    def macs(self) -> int:
        return sum(layer.macs for layer in self.layers)


def inspect(draft: Draft, options: PackOptions = FOR_THE_KIT) -> Inspection:
    """With `npu`, the pack is for the NPU, and the module is still the CPU's."""
    cpu, interaction = Cpu(options.cpu), draft.interaction
    draft.interaction = SILENT  # Nothing is asked.
    options = replace(options, allow_guesses=True, save_card=False)
    original = settle_original(draft, options)
    with interaction.step(f"Building {draft.model.name} to measure it"), ExitStack() as stack:
        pack, whole, obstacles = _pack(original, options)
        module = whole or make_module(original.model, None, cpu, options.config, sizes=draft.flags)
        compiler, is_kit = toolchain.find_compiler(cpu), cpu is Cpu.CORTEX_M55
        as_pack = placement = comparison = None
        if pack and is_kit:
            flags = [f"-D{FIRMWARE_MACRO}=1", f"-I{_ENGINE_HEADERS}"]
            as_pack = stack.enter_context(building(pack.files, compiler, flags))
            placement = _placement(as_pack.link_alone([f"{pack.name}_register"]))
        build = (whole and as_pack) or stack.enter_context(
            building(module.files, compiler, [without_sections(module.options.prefix)])
        )
        sizes = footprint(module, build)
        if is_kit:
            placement = placement or _module_placement(module, sizes)
            interaction.progress("comparing the CPU with the NPU")
            comparison = compare(original.model, module, build, at_any_size=options.npu)
    return Inspection(
        module=module,
        compiler=compiler.name,
        layers=describe_layers(module),
        kernels=_kernels(module, sizes),
        footprint=sizes,
        arenas=[
            _picture(r, module) for r in module.plan.regions if r.kind is TensorKind.ACTIVATION
        ],
        pack=pack,
        placement=placement,
        comparison=comparison,
        obstacles=obstacles + (_overflows(placement) if placement else []),
    )


def _pack(
    draft: Draft, options: PackOptions
) -> tuple[Pack | None, CompiledModule | None, list[str]]:
    """The pack, or what stands in its way. Its module too, if that is just the whole model's."""
    try:
        recipe = resolve_recipe(draft, options)
        module, settings = compile_for_pack(recipe, options)
        pack = wrap_module(recipe, module, settings)
    except (InputError, WrongUnitsError) as refusal:
        return None, None, [str(refusal)]
    except CompileError as refusal:  # A pack needs more RAM than its model, so may break a budget.
        return None, None, [*map(str, refusal.obstacles)]
    is_altered = recipe.reuses or recipe.model.has_state or len(recipe.model.main.outputs) > 1
    return pack, None if is_altered or options.npu or options.config else module, []


def _kernels(module: CompiledModule, sizes: Footprint) -> list[Kernel]:
    return [
        Kernel(routine.name, routine.form, sizes.routines[routine.name])
        for routine in module.kernels
        if routine.name in sizes.routines
    ]


def _picture(region: Region, module: CompiledModule) -> ArenaPicture:
    steps = sorted(module.plan.liveness.steps[layer.node] for layer in module.layers)
    return ArenaPicture(region.name, region.size, [*map(region.spans_in_use, steps)])


def _placement(image: Image) -> Placement:
    return Placement(
        weights_section=section_sizes(image, WEIGHTS_SECTION),
        below_wall=section_sizes(image, ".text", ".rodata", ".data"),
        dtcm=section_sizes(image, ".data", ".bss"),
    )


def _module_placement(module: CompiledModule, sizes: Footprint) -> Placement:
    elsewhere = module.bytes_placed_outside(WEIGHTS_SECTION)
    return Placement(sizes.weights + sizes.ram - elsewhere, sizes.code, 0)


def _overflows(placement: Placement) -> list[str]:
    found = []
    if (excess := placement.weights_section - WEIGHTS_FREE_WITH_SIX_MODELS) > 0:
        found.append(
            f"its weights and buffers are {excess:,} bytes more than {WEIGHTS_SECTION} has free "
            "beside six built-in models\nQuantise the model to int8, make it smaller, or use a "
            "tree with empty slots."
        )
    if placement.below_wall >= CODE_THAT_BROKE_THE_LINK:
        found.append(
            f"its {placement.below_wall:,} bytes of code are unlikely to fit below the flash wall\n"
            "Use fewer layers. Export a recurrent layer as a loop, and not unrolled."
        )
    return found
