"""`quantize` from end to end."""

from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from helia_aot.air.enums import DType
from helia_aot.air.graph import Model
from helia_aot.analysis.state import carries_state
from helia_aot.compiler import Cpu, load_model
from packager.base.errors import InputError, PackError
from packager.base.flatbuffer import Flatbuffer, pack, unpack
from packager.base.output_folder import check_ours, replace_file
from packager.card.draft import NO_FLAGS, Draft
from packager.card.files import card_path
from packager.card.model_file import keras_file, read_tflite, unzipped
from packager.card.shape import settle_model
from packager.commands.quantize.blame import losing_layer
from packager.commands.quantize.examples import Examples, from_recording, from_tensors
from packager.commands.quantize.figures import Figures, agreement, measured
from packager.commands.quantize.result_card import card_for, is_unedited_card
from packager.commands.quantize.widening import plain_float32
from packager.commands.verify.run import read_tensors
from packager.native.litert import start_litert
from packager.recipe.int8_gain import float_layers
from packager.recipe.recipe import Recipe
from packager.recipe.resolve import resolve_recipe
from packager.recordings import Data
from packager.recordings.collection import find_takes

MARK = b"Quantised by bento-pack"  # The file's description, by which a later run knows it.
FEWEST_EXAMPLES = 10


@dataclass(frozen=True)
class QuantizeOptions:
    cpu: Cpu = Cpu.CORTEX_M55
    max_loss: float = 2.0  # In points of accuracy.
    allow_user_code: bool = False


@dataclass(frozen=True)
class Quantized:
    examples: int
    before: Figures
    after: Figures
    agreement: float | None  # The share of equal verdicts, for a classifier.
    largest_difference: float  # In any output.
    notes: tuple[str, ...]
    failure: str | None = None  # Then nothing was written.
    written: tuple[Path, ...] = ()


def quantize(draft: Draft, data: Data, output: Path, options: QuantizeOptions) -> Quantized:
    interaction, model = draft.interaction, settle_model(draft)
    _check_model(draft, model, output, options)
    card = card_path(output)
    has_own_card = card.resolve() != draft.path.resolve() or not card.exists()
    check_ours(output, lambda earlier: MARK in earlier)
    if has_own_card:
        check_ours(card, is_unedited_card)
    exact = plain_float32(_without_loops(draft, model, options), model.main, draft.model)
    examples, recipe = _examples(draft, data, model)

    with interaction.step(f"Calibrating on {len(examples.truths)} examples"):
        with start_litert(draft.model, exact, keep_state=False) as litert:
            int8 = _marked(litert.quantized(examples.runs))
        outputs = examples.outputs(exact), examples.outputs(int8)
    if at_chance := examples.confusion(outputs[0]).chance_failure():
        raise PackError(
            f"{at_chance} So its calibration would be wrong too.",
            "Check the labels, the units and `norm`. `bento-pack verify` suggests a mend.",
        )
    with interaction.step("Measuring both"), TemporaryDirectory(prefix="bento-pack-") as folder:
        (trial := Path(folder, output.name)).write_bytes(int8)
        before = measured(draft.model, draft.card, options.cpu, examples, outputs[0])
        after = measured(trial, NO_FLAGS, options.cpu, examples, outputs[1])
    notes = (*examples.notes, *_left_in_float(int8))
    found = Quantized(len(examples.truths), before, after, *agreement(examples, *outputs), notes)

    if loss := _excessive_loss(found, options.max_loss):
        with interaction.step("Looking for the layer that loses it"):
            layer = losing_layer(exact, int8, examples, *outputs)
        return replace(found, failure=f"{loss} It is lost at {layer}.")
    files = {output: int8}
    if has_own_card and (text := card_for(draft, recipe, examples.output_index, int8)):
        files[card] = text
    for path, content in files.items():
        replace_file(path, content)
    return replace(found, written=tuple(files))


def _check_model(draft: Draft, model: Model, output: Path, options: QuantizeOptions) -> None:
    name = draft.model.name
    if output.suffix.lower() != ".tflite":
        raise InputError(f"-o is {output}", "Give a name that ends in .tflite.")
    if not 0 <= options.max_loss <= 100:
        raise InputError(f"--max-loss is {options.max_loss:g}", "Give points, from 0 to 100.")
    computed = (tensor for node in model.nodes for tensor in node.outputs)
    if any(tensor.quant and tensor.dtype is not DType.FLOAT32 for tensor in computed):
        raise InputError(
            f"{name} is quantised already", "Use it as it is, or give the float model."
        )
    if carries_state(model):
        raise InputError(
            f"{name} carries state from one run to the next, which cannot be calibrated here",
            "Quantise it with TensorFlow's converter.",
        )
    draft.check_consent_to_code(options.allow_user_code)
    if draft.card.custom and output.resolve().parent != draft.path.resolve().parent:
        raise InputError(
            f"{draft.path.name} names C of its own, which must lie beside the new card too",
            f"Give -o a name in {draft.path.resolve().parent}.",
        )


def _without_loops(draft: Draft, model: Model, options: QuantizeOptions) -> bytes:
    """The calibrator crashes on a loop."""
    if keras_file.is_keras(source := unzipped(draft.model)) and len(model.graphs) > 1:
        content = keras_file.converted(source, options.allow_user_code, draft.interaction, True)
    else:
        content = read_tflite(draft.model)
    if len(unpack(content).subgraphs) > 1:
        raise InputError(
            f"{draft.model.name} has a loop, as a recurrent layer does, and LiteRT cannot "
            "calibrate one",
            "Give `quantize` the .keras file, or export the layer with unroll=True.",
        )
    return content


def _examples(draft: Draft, data: Data, model: Model) -> tuple[Examples, Recipe | None]:
    first, *others = (take.path for take in find_takes(data))
    if not others and (tensors := read_tensors(first, model.main, draft)):
        examples, recipe = from_tensors(tensors, draft, model.main), None
    else:
        recipe = resolve_recipe(draft, data=data)
        examples = from_recording(recipe)
    if len(examples.truths) < FEWEST_EXAMPLES:
        raise InputError(
            f"the data gives {len(examples.truths)} inputs, too few to calibrate on",
            "Give a few hundred, which show every class.",
        )
    return examples, recipe


def _marked(content: bytes) -> bytes:
    model = Flatbuffer.read(content).model
    model.description = MARK
    return pack(model)


def _left_in_float(int8: bytes) -> list[str]:
    kinds = dict.fromkeys(node.type for node in float_layers(load_model(int8)))
    return [f"LiteRT cannot quantise {', '.join(kinds)}, so that stays float32."] if kinds else []


def _excessive_loss(found: Quantized, max_loss: float) -> str | None:
    """With no labels, any verdict that changed may be one that is lost."""
    before, after = found.before.accuracy, found.after.accuracy
    if before is not None and after is not None:
        loss, words = before - after, f"Accuracy falls from {before:.1%} to {after:.1%}"
    else:
        loss = 0 if found.agreement is None else 1 - found.agreement
        words = f"The data has no labels, and {loss:.1%} of the verdicts change"
    if np.round(100 * loss, 6) <= max_loss:
        return None
    return f"{words}, which is more than {max_loss:g} points."
