"""From a model's file to a pack."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from helia_aot.air.graph import Model
from helia_aot.compiler import CompiledModule, CompileOptions, Cpu, compile_model
from helia_aot.transforms.reuse import reuse_across_windows
from helia_aot.window.state import start_each_run_afresh
from packager.base.errors import InputError
from packager.base.interaction import SILENT, Interaction
from packager.engine.contract import (
    FIRMWARE_MACRO,
    IMPORTED_SUFFIXES,
    WEIGHTS_SECTION,
    Pack,
    PackOptions,
    Row,
    Setting,
)
from packager.outputs.aim.registration import registration_files
from packager.outputs.aim.wrapper import Wrapper
from packager.outputs.module import load_rules
from packager.outputs.npu.module import load_for_npu
from packager.recipe.cadence import plan_reuse
from packager.recipe.recipe import Recipe, scoring_model
from packager.recipe.units import checked_recipe


def make_pack(
    source: Path,
    flags: Mapping[str, object] | None = None,
    options: PackOptions | None = None,
    interaction: Interaction = SILENT,
) -> Pack:
    """`source` is a .tflite, a Ready Model or a Studio export. `flags` override its card."""
    flags, options = flags or {}, options or PackOptions()
    if not source.is_file():
        raise InputError(f"there is no file {source}", "Check the path.")
    if source.suffix.lower() in IMPORTED_SUFFIXES:
        from packager.outputs.imported import import_pack

        return import_pack(source, flags, options, interaction)
    recipe = checked_recipe(source, flags, options, interaction)
    with interaction.step(f"Compiling {source.name}"):
        return build_pack(recipe, options)


def build_pack(recipe: Recipe, options: PackOptions) -> Pack:
    name, front_end = recipe.name, recipe.front_end
    entry_prefix = f"AIM_{name.upper()}_"
    module, settings = _compile(recipe, options)
    wrapper = Wrapper(recipe, entry_prefix)
    row = Row(
        title=recipe.title,
        description=recipe.description,
        sensor=front_end.sensor,
        labels=recipe.scores.labels,
        flash_bytes=module.weights_bytes,
        period_ms=recipe.period_ms,
    )
    files = {file: text for file, text in module.files.items() if file != "CMakeLists.txt"}
    files |= front_end.files(name) | wrapper.files() | registration_files(name, entry_prefix, row)
    buffers = module.ram_bytes + wrapper.ring_bytes
    elsewhere = module.bytes_placed_outside(WEIGHTS_SECTION)
    return Pack(
        name=name,
        entry_prefix=entry_prefix,
        row=row,
        files={file: text.encode() for file, text in files.items()},
        weights_bytes=module.weights_bytes + buffers + front_end.weights_bytes - elsewhere,
        source=recipe.source,
        source_sha256=hashlib.sha256(recipe.source.read_bytes()).hexdigest(),
        self_tested=True,
        assumptions=recipe.assumptions,
        settings=(*recipe.settings, *settings),
        has_user_code=front_end.has_user_code,
    )


def _compile(recipe: Recipe, options: PackOptions) -> tuple[CompiledModule, list[Setting]]:
    choices = CompileOptions(
        prefix=recipe.name,
        cpu=Cpu(options.cpu),
        link_once=options.link_once,
        section=WEIGHTS_SECTION,
        section_macro=FIRMWARE_MACRO,
        rules=load_rules(options.config),
    )
    if not recipe.npu_source:
        return compile_model(_model_of_one_run(recipe.model, recipe), choices), []
    loaded = load_for_npu(recipe.npu_source)
    module = replace(loaded, model=_model_of_one_run(loaded.model, recipe)).compile(choices)
    return module, [Setting("npu", module.describe(), "Vela")]


def _model_of_one_run(whole: Model, recipe: Recipe) -> Model:
    model = scoring_model(whole, recipe.scores.output_index)
    if not recipe.keep_state:
        start_each_run_afresh(model)
    if recipe.reuses:
        reuse_across_windows(plan_reuse(model.main, recipe.front_end.geometry, recipe.hop))
    return model
