"""A front end that is the user's own C function."""

from pathlib import Path

import numpy as np

from helia_aot.air.enums import DType
from packager.base.errors import InputError, PackError
from packager.base.rendering import render
from packager.base.text import read_text
from packager.card.front_end_sections import CustomCard
from packager.engine.contract import Sensor
from packager.frontends.framed import FramedFrontEnd, Framing, fit_geometry


class CustomFrontEnd(FramedFrontEnd):
    has_user_code = True

    def __init__(
        self, card: CustomCard, sensor: Sensor, card_folder: Path, input_shape: tuple[int, ...]
    ) -> None:
        framing = Framing(card.frames, card.step)
        advice = "Set `features` in the card's `custom` section to what the function writes."
        geometry = fit_geometry(input_shape, framing, card.features, card.layout, advice)
        super().__init__(sensor, framing, geometry)
        self._card = card
        self._source = _read_source(card, card_folder)
        self.weights_bytes = (self.span + card.features) * DType.FLOAT32.size

    def describe(self) -> str:
        card = self._card
        return f"{card.function}() in {card.source}: {card.frames} frames every {card.step}"

    def columns(self, frames: np.ndarray) -> np.ndarray:
        raise PackError(f"{self._card.function}() is C, and has no NumPy form.")

    def files(self, prefix: str) -> dict[str, str]:
        source = render(
            __package__,
            "custom.c.j2",
            prefix=prefix,
            name=Path(self._card.source).name,
            function=self._card.function,
            source=self._source,
        )
        return super().files(prefix) | {f"{prefix}_features.c": source}


def _read_source(card: CustomCard, card_folder: Path) -> str:
    """Someone else's card must not be able to copy any of the user's files into a pack."""
    path = (card_folder / card.source.replace("\0", "")).resolve()
    if path.suffix.lower() != ".c" or not path.is_relative_to(card_folder.resolve()):
        raise InputError(
            f"The card's `source` is {card.source!r}, which is not a .c file in the card's folder.",
            "Put the file beside the card, or in a folder under it.",
        )
    if not path.is_file():
        raise InputError(f"The card names {card.source}, and there is no {path}.", "Put it there.")
    source = read_text(path)
    if card.function not in source:
        raise InputError(
            f"{path.name} does not define {card.function}.",
            f"Write it as: void {card.function}(const float *frames, float *features)",
        )
    return source
