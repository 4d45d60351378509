"""What the firmware's engine asks of a model, and the pack that meets it."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

MAX_CLASSES = 8
MAX_TEXT_BYTES = 47  # Names and labels reach Python in 48-byte fields.
MAX_PERIOD_MS = 65_535
WEIGHTS_SECTION = ".ml_weights"
FLASH_WALL = 0x6090_0000  # Code and constants must load below it, and WEIGHTS_SECTION above.
KIT_STACK_BYTES = 6 * 1024  # The least that the kit's inference task gets.
FIRMWARE_MACRO = "BENTO_HAS_EDGE_AI"  # proj_cm55/Makefile defines it for every file.
ENTRY_POINTS = ("init", "enqueue", "dequeue", "finalize")


class Sensor(StrEnum):
    """In the order of the firmware's `ai_sensor_t`."""

    IMU = "imu"
    RADAR = "radar"
    MIC = "mic"


@dataclass(frozen=True)
class Row:
    """One row of the registry: the data fields of `ai_model_desc_t`."""

    title: str
    description: str
    sensor: Sensor
    labels: tuple[str, ...]  # The negative class comes first.
    flash_bytes: int
    period_ms: int


@dataclass(frozen=True)
class Setting:
    """One line of the summary: a value that went into a pack, and where it came from."""

    key: str
    value: str
    origin: str


@dataclass(frozen=True)
class PackOptions:
    cpu: str = "cortex-m55"
    npu: bool = False
    config: Path | None = None  # The compiler's rules.
    original: Path | None = None  # With `npu`: the model that a Vela file was made from.
    lacks_npu: bool = False  # The virtual board, where `npu` gives the same model's CPU build.
    link_once: bool = False  # Identical kernels in several packs link once.
    allow_guesses: bool = False  # For the virtual board alone.
    yes: bool = False  # The user has confirmed in advance.
    save_card: bool = True  # Answers to questions are saved beside the model.
    own_frames: bool = False  # No kit: the user brings the frames, in the training's units.


FOR_THE_KIT = PackOptions()


def entry_prefix_of(name: str) -> str:
    return f"AIM_{name.upper()}_"


@dataclass(frozen=True)
class Pack:
    """A model that is ready to install, held in memory."""

    name: str  # A lower-case C identifier.
    entry_prefix: str  # "AIM_FALL_", or "IMAI_COUGH_" for a Ready Model.
    row: Row
    files: Mapping[str, bytes]  # By file name, with no folders.
    weights_bytes: int  # What it adds to WEIGHTS_SECTION.
    source: Path
    source_sha256: str
    self_tested: bool  # Its init runs a known-answer test.
    assumptions: tuple[str, ...] = ()  # Guesses. Only the virtual board takes a pack with any.
    settings: tuple[Setting, ...] = ()
    has_user_code: bool = False  # It holds C that the user's card names.

    @property
    def model_files(self) -> dict[str, bytes]:
        """Without those that only name it to the registry, and so need the SDK."""
        registration = (f"{self.name}_register.c", f"{self.name}_row.txt")
        return {name: data for name, data in self.files.items() if name not in registration}
