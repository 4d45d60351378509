"""From a model's file to a pack."""

from pathlib import Path

from helia_aot.compiler import Cpu
from packager.card.draft import Draft
from packager.card.model_file import is_compiled_code
from packager.engine.contract import FOR_THE_KIT, Pack, PackOptions
from packager.outputs.aim.make import build_pack
from packager.outputs.imported.settle import import_pack
from packager.outputs.npu.module import NO_NPU, UNTRIED
from packager.outputs.npu.original import settle_original
from packager.recipe.int8_gain import int8_hint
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
        pack = import_pack(draft, options)
        return pack, read_recording(data, pack.row.sensor) if data else None
    recipe = resolve_recipe(settle_original(draft, options), options, data)
    if options.npu:
        draft.interaction.note(UNTRIED if recipe.npu_source else NO_NPU)
    elif hint := int8_hint(recipe.model, Cpu(options.cpu)):
        draft.interaction.note(hint)
    with draft.interaction.step(f"Compiling {draft.model.name}"):
        return build_pack(recipe, options), recipe.recording
