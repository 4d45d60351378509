"""From a model's file to its container, or to the reasons why it cannot be staged."""

from dataclasses import dataclass
from pathlib import Path

from packager.base.errors import InputError
from packager.base.flatbuffer import Flatbuffer
from packager.card.draft import Draft
from packager.card.model_file import is_compiled_code, read_tflite
from packager.engine.contract import Sensor, Setting
from packager.frontends.imu import ImuFrontEnd
from packager.outputs.npu.vela import is_vela_output
from packager.outputs.staged.agreement import Agreement, measure_agreement, settle_shapes
from packager.outputs.staged.container import CAPACITY, Container
from packager.outputs.staged.rewrite import rewrite
from packager.outputs.staged.runtime import objections
from packager.recipe.recipe import Recipe
from packager.recipe.resolve import resolve_recipe
from packager.recordings.recording import Recording

REBUILD_INSTEAD = "Use `bento-pack add-model`, which builds the model into the firmware."


@dataclass(frozen=True)
class Prepared:
    container: Container
    settings: tuple[Setting, ...]
    agreement: Agreement
    recording: Recording | None


def prepare(draft: Draft, data: Path | None = None) -> Prepared:
    """`data` is a recording to measure the agreement on."""
    source = draft.model
    if is_compiled_code(source):
        raise InputError(f"{source.name} is code, and only a .tflite is staged", REBUILD_INSTEAD)
    if is_vela_output(read_tflite(source)):
        raise InputError(
            f"Vela has compiled {source.name}, and `stage` must rewrite the model's layers",
            "Give it the original .tflite, from before Vela.",
        )
    recipe = resolve_recipe(draft, data=data)
    front_end = _check_window(recipe)
    with draft.interaction.step(f"Rewriting {recipe.source.name} for the board's loader"):
        container = _container(recipe, front_end)
        check_size(container, CAPACITY)
        agreement = measure_agreement(container.flatbuffer, recipe)
    settings = tuple(setting for setting in recipe.settings if setting.key != "reuse")
    return Prepared(container, settings, agreement, recipe.recording)


def check_size(container: Container, capacity: int) -> None:
    if container.size >= capacity:
        raise InputError(
            f'"{container.title}" is too large to stage: {container.size:,} bytes, and it must be '
            f"under {capacity:,}",
            f"Quantise it to int8, or make it smaller. {REBUILD_INSTEAD}",
        )


def _check_window(recipe: Recipe) -> ImuFrontEnd:
    front_end, name = recipe.front_end, recipe.source.name
    if recipe.detector:
        raise InputError(f"{name} is an anomaly detector, which cannot be staged", REBUILD_INSTEAD)
    if not isinstance(front_end, ImuFrontEnd):
        is_imu = front_end.sensor is Sensor.IMU
        found = "has a front end in C" if is_imu else f"reads the {front_end.sensor}"
        raise InputError(
            f"{name} {found}, and the board's loader gives models only windows of IMU frames",
            REBUILD_INSTEAD,
        )
    if recipe.hop > front_end.geometry.window:
        raise InputError(
            f"the hop is {recipe.hop} steps, and the board's loader slides a window of only "
            f"{front_end.geometry.window}",
            f"Give --hop {front_end.geometry.window} or less.",
        )
    return front_end


def _container(recipe: Recipe, front_end: ImuFrontEnd) -> Container:
    model = Flatbuffer.read(read_tflite(recipe.source))
    model.graph.tensors[model.graph.inputs[0]].shape = recipe.input.shape  # It may have been open.
    rewrite(model, recipe, front_end)
    if found := objections(model):
        raise InputError(
            f"the board's TFLite-Micro cannot run {recipe.source.name}:"
            + "".join(f"\n  - {objection}" for objection in found),
            REBUILD_INSTEAD,
        )
    settle_shapes(model, recipe.source)
    return Container(
        title=recipe.title,
        labels=recipe.scores.labels,
        flatbuffer=model.encode(),
        depth=front_end.geometry.frames_to_first_verdict,
        stride=recipe.frames_per_verdict,
        period_ms=recipe.period_ms,
    )
