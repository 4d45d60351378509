"""From a recipe to its pack: the compiled model, inside the engine's contract."""

import hashlib
from dataclasses import replace

from helia_aot.air.graph import Model
from helia_aot.compiler import CompiledModule, CompileOptions, Cpu, compile_model
from helia_aot.transforms.first_values import start_each_run_afresh
from helia_aot.transforms.reuse.step import reuse_across_windows
from packager.card.model_file import read_tflite
from packager.engine.contract import FIRMWARE_MACRO, WEIGHTS_SECTION, Pack, PackOptions, Setting
from packager.outputs.aim.registration import registration_files
from packager.outputs.aim.wrapper import Wrapper
from packager.outputs.module import load_rules
from packager.outputs.npu.module import load_for_npu
from packager.recipe.cadence import plan_reuse
from packager.recipe.recipe import Recipe, scoring_model


def build_pack(recipe: Recipe, options: PackOptions) -> Pack:
    return wrap_module(recipe, *compile_for_pack(recipe, options))


def wrap_module(recipe: Recipe, module: CompiledModule, settings: list[Setting]) -> Pack:
    name, front_end = recipe.name, recipe.front_end
    wrapper = Wrapper(recipe, module)
    entry_prefix, row = wrapper.entry_prefix, wrapper.row
    files = {file: text for file, text in module.files.items() if file != "CMakeLists.txt"}
    files |= wrapper.files() | registration_files(name, entry_prefix, row)
    buffers = module.ram_bytes + wrapper.ring_bytes + wrapper.front_end_code.weights_bytes
    elsewhere = module.bytes_placed_outside(WEIGHTS_SECTION)
    return Pack(
        name=name,
        entry_prefix=entry_prefix,
        row=row,
        files={file: text.encode() for file, text in files.items()},
        weights_bytes=module.weights_bytes + buffers - elsewhere,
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
