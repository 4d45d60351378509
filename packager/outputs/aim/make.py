"""From a model's file to a pack."""

import hashlib
from dataclasses import replace
from pathlib import Path

from helia_aot.air.graph import Model
from helia_aot.compiler import CompiledModule, CompileOptions, Cpu, compile_model
from helia_aot.transforms.first_values import start_each_run_afresh
from helia_aot.transforms.reuse.step import reuse_across_windows
from packager.card.draft import Draft
from packager.card.model_file import is_compiled_code, read_tflite
from packager.engine.contract import (
    FIRMWARE_MACRO,
    FOR_THE_KIT,
    WEIGHTS_SECTION,
    Pack,
    PackOptions,
    Setting,
)
from packager.outputs.aim.registration import registration_files
from packager.outputs.aim.wrapper import Wrapper
from packager.outputs.module import load_rules
from packager.outputs.npu.module import NO_NPU, UNTRIED, load_for_npu
from packager.outputs.npu.original import settle_original
from packager.recipe.cadence import plan_reuse
from packager.recipe.int8_gain import int8_hint
from packager.recipe.recipe import Recipe, scoring_model
from packager.recipe.resolve import resolve_recipe
from packager.recordings import Recording, read_recording


def make_pack(draft: Draft, options: PackOptions = FOR_THE_KIT) -> Pack:
    """The model is a .tflite, a Ready Model or a Studio export."""
    return pack_and_recording(draft, options, None)[0]


def pack_and_recording(
    draft: Draft, options: PackOptions, data: Path | None
) -> tuple[Pack, Recording | None]:
    """`data` is a recording, which must agree with the declared units."""
    if is_compiled_code(draft.model):
        from packager.outputs.imported import import_pack

        pack = import_pack(draft, options)
        return pack, read_recording(data, pack.row.sensor) if data else None
    recipe = resolve_recipe(settle_original(draft, options), options, data)
    if options.npu:
        draft.interaction.note(UNTRIED if recipe.npu_source else NO_NPU)
    elif hint := int8_hint(recipe.model, Cpu(options.cpu)):
        draft.interaction.note(hint)
    with draft.interaction.step(f"Compiling {draft.model.name}"):
        return build_pack(recipe, options), recipe.recording


def build_pack(recipe: Recipe, options: PackOptions) -> Pack:
    return wrap_module(recipe, *compile_for_pack(recipe, options))


def wrap_module(recipe: Recipe, module: CompiledModule, settings: list[Setting]) -> Pack:
    name, front_end = recipe.name, recipe.front_end
    wrapper = Wrapper(recipe, module)
    entry_prefix, row = wrapper.entry_prefix, wrapper.row
    files = {file: text for file, text in module.files.items() if file != "CMakeLists.txt"}
    files |= wrapper.files() | registration_files(name, entry_prefix, row)
    buffers = module.ram_bytes + wrapper.ring_bytes
    elsewhere = module.bytes_placed_outside(WEIGHTS_SECTION)
    return Pack(
        name=name,
        entry_prefix=entry_prefix,
        row=row,
        files={file: text.encode() for file, text in files.items()},
        weights_bytes=module.weights_bytes
        + buffers
        + wrapper.front_end_code.weights_bytes
        - elsewhere,
        source=recipe.source,
        source_sha256=hashlib.sha256(read_tflite(recipe.source)).hexdigest(),
        self_tested=True,
        assumptions=recipe.assumptions,
        settings=(*recipe.settings, *settings),
        has_user_code=front_end.has_user_code,
    )


def compile_for_pack(recipe: Recipe, options: PackOptions) -> tuple[CompiledModule, list[Setting]]:
    choices = CompileOptions(
        prefix=recipe.name,
        cpu=Cpu(options.cpu),
        link_once=options.link_once,
        section=WEIGHTS_SECTION,
        section_macro=FIRMWARE_MACRO,
        rules=load_rules(options.config),
    )
    if not recipe.npu_source:
        return compile_model(model_of_one_run(recipe.model, recipe), choices), []
    loaded = load_for_npu(recipe.npu_source)
    module = replace(loaded, model=model_of_one_run(loaded.model, recipe)).compile(choices)
    return module, [Setting("npu", module.describe(), "Vela")]


def model_of_one_run(whole: Model, recipe: Recipe) -> Model:
    model = scoring_model(whole, recipe.scores.output_index)
    if not recipe.keep_state:
        start_each_run_afresh(model)
    if recipe.reuses:
        reuse_across_windows(plan_reuse(model.main, recipe.front_end.geometry, recipe.hop))
    return model
