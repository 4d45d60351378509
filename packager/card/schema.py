"""Every key of a model card. All are optional: what is left out is inferred or asked for."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AliasChoices,
    BeforeValidator,
    Discriminator,
    Field,
    Tag,
    field_validator,
    model_validator,
)

from packager.card.features_section import FeatureGroups
from packager.card.front_end_sections import CustomCard, MicCard, RadarCard
from packager.card.imu_section import Axes, ImuCard
from packager.card.section import AnyCase, Count, Section, if_text
from packager.engine.contract import MAX_PERIOD_MS, Sensor

CARD_VERSION = 1
LABEL_FILE_SUFFIXES = (".txt", ".csv", ".json", ".labels")


def _split_names(text: str) -> list[str]:
    """Takes `a, b` as well as `[a, b]`. A name may hold spaces."""
    separator = "," if "," in text else ";"
    return text.removesuffix(separator).split(separator)


def _as_list(value: object) -> object:
    if hasattr(value, "tolist"):  # A NumPy array, from a notebook.
        value = value.tolist()
    return value if isinstance(value, list | tuple) else [value]


def _split_shapes(value: object) -> object:
    """Takes `1,96,96,1`, `1x96x96x1` or a list, and `;` between the shapes of several inputs."""
    if isinstance(value, str):
        return [re.findall(r"[^\s,x×()\[\]]+", shape.lower()) for shape in value.split(";")]
    sizes = value if isinstance(value, list | tuple) else []
    return value if any(isinstance(size, list | tuple) for size in sizes) else [value]


Shapes = Annotated[tuple[tuple[Count, ...], ...], BeforeValidator(_split_shapes)]
Names = Annotated[tuple[Annotated[str, if_text(str)], ...], if_text(_split_names)]
Numbers = Annotated[tuple[float, ...], BeforeValidator(_as_list), Field(min_length=1)]


class NormCard(Section):
    """`(x - mean) / std`, or `x * scale + offset`. One number stands for every channel."""

    mean: Numbers | None = None
    std: Numbers | None = None
    scale: Numbers | None = None
    offset: Numbers | None = None

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if bool(self.mean or self.std) == bool(self.scale or self.offset):
            raise ValueError("give mean and std, or else scale and offset")
        return self


def _kind_of_norm(value: Any) -> str:
    return "<numbers>" if isinstance(value, dict | NormCard) else "<file>"


Norm = Annotated[
    Annotated[NormCard, Tag("<numbers>")] | Annotated[str, Tag("<file>")],
    Discriminator(_kind_of_norm),
]


class Card(Section):
    allows_blanks = True

    version: int = CARD_VERSION
    name: str | None = None
    title: str | None = None
    description: str | None = None

    labels: Names | None = None  # In the order of the model's output.
    negative: str | None = None
    keep: Names | None = None
    output: str | None = None
    scores: Annotated[Literal["probabilities", "logits"], AnyCase] | None = None

    sensor: Annotated[Sensor, AnyCase] | None = None
    units: Annotated[Literal["sensors", "feed"], AnyCase] | None = None
    axes: Axes | None = None
    # Numbers, an .npz file, or "none".
    norm: Norm | None = Field(
        default=None, validation_alias=AliasChoices("norm", "normalisation", "normalization")
    )
    window: Count | None = None  # This and the hop are in steps of the model's time axis.
    hop: Count | None = None
    input_shape: Shapes | None = None  # One for each input.
    period_ms: Annotated[int, Field(ge=1, le=MAX_PERIOD_MS)] | None = None
    state: Annotated[Literal["keep"], AnyCase] | None = None

    # These make an autoencoder an anomaly detector.
    anomaly_threshold: Annotated[float, Field(ge=1e-20, le=1e20)] | None = None
    anomaly_error: Annotated[Literal["mse", "mae"], AnyCase] | None = None
    normal_data: str | None = None  # A recording, which sets the threshold.

    features: FeatureGroups | None = None
    imu: ImuCard | None = None
    mic: MicCard | None = None
    radar: RadarCard | None = None
    custom: CustomCard | None = None

    @property
    def named_files(self) -> dict[str, str]:
        """By key, the values that are paths."""
        files = {}
        if len(labels := self.labels or ()) == 1 and labels[0].lower().endswith(
            LABEL_FILE_SUFFIXES
        ):
            files["labels"] = labels[0]
        if isinstance(self.norm, str) and self.norm.strip().lower() != "none":
            files["norm"] = self.norm
        if self.normal_data:
            files["normal_data"] = self.normal_data
        return files

    @property
    def imu_section(self) -> ImuCard:
        return self.imu or ImuCard()

    @field_validator("version")
    @classmethod
    def _known_version(cls, version: int) -> int:
        if version != CARD_VERSION:
            raise ValueError(f"this bento-pack reads version {CARD_VERSION}; upgrade it")
        return version
