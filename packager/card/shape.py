"""Loads a model at the size that the user gives for any axis that its file leaves open."""

import math
from pathlib import Path

from helia_aot.air.graph import Model, Shape
from helia_aot.compiler import InputSizes, load_model
from helia_aot.errors import InputShapeError, OpenAxisError
from helia_aot.registry import RegistryContext
from packager.base.errors import InputError
from packager.card.draft import NO_FLAGS, Draft, Question
from packager.card.model_file import read_tflite
from packager.card.schema import Card


def settle_model(draft: Draft, registry: RegistryContext | None = None) -> Model:
    """The size of an open axis is never guessed: a model runs at any, and is right at one."""
    content = read_tflite(draft.model)

    def load(card: Card) -> Model:
        try:
            return load_model(content, registry, input_sizes(card))
        except OpenAxisError:
            raise
        except InputShapeError as error:
            raise InputError(str(error)) from error

    try:
        return load(draft.card)
    except OpenAxisError as error:
        opening = f"The input's shape is {error.shape}, where ? is left open."
        if len(error.axes) == 1:
            key, flag = "window", "--window STEPS"
            text = f"{opening} How many steps did a window have in training?"
        else:
            key, flag = "input_shape", "--input-shape 1,96,96,1"
            text = f"{opening} What was the whole shape in training?"
        draft.require(Question(key, text, flag, guess=None, check=load))
        return load(draft.card)


def load_unpacked(
    model: Path, sizes: Card = NO_FLAGS, registry: RegistryContext | None = None
) -> Model:
    """For commands that need no card, and so read it only for the size of an open axis."""
    try:
        loaded = load_model(read_tflite(model), registry, input_sizes(sizes))
    except OpenAxisError:
        return settle_model(Draft(model, sizes), registry)
    shapes = [tensor.shape for tensor in loaded.main.inputs]
    fits = not sizes.window or any(_can_hold(shape, sizes.window) for shape in shapes)
    if not (fits or Draft(model, sizes).card.features):
        raise InputError(
            f"the window is {sizes.window} steps, but the input is fixed at {list(shapes[0])}",
            "Leave it out, or export the model again with that many steps.",
        )
    return loaded


def input_sizes(card: Card) -> InputSizes:
    return InputSizes(card.input_shape or (), card.window or card.imu_section.window)


def long_axes(shape: Shape) -> list[int]:
    """The sizes that are not 1. A flat input has one, and a window of channels has two."""
    return [size for size in shape if size != 1] or [1]


def _can_hold(shape: Shape, steps: int) -> bool:
    return steps in shape or (len(long_axes(shape)) == 1 and math.prod(shape) % steps == 0)
