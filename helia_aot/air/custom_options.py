"""The attributes of the built-in custom operators, and of the forms that spectra are lowered to."""

from dataclasses import dataclass
from enum import StrEnum


@dataclass(frozen=True)
class DetectionOptions:
    class_count: int  # Without the background.
    max_detections: int
    classes_per_detection: int  # In the fast form.
    detections_per_class: int  # In the regular form.
    score_threshold: float
    iou_threshold: float
    scales: tuple[float, ...]  # Of a box's encoded y, x, height and width.
    is_regular: bool


@dataclass(frozen=True)
class SubtractionOptions:
    """Pairs are for the even and the odd channels."""

    smoothing: tuple[int, int]  # The signal's share in the new estimate of the noise.
    keeping: tuple[int, int]  # The old estimate's share.
    least_left: int  # The share of the signal that always remains.
    factor_bits: int  # The fraction bits of those three.
    noise_bits: int  # The fraction bits of the estimate.
    clamps: bool  # The estimate may not exceed the signal.


@dataclass(frozen=True)
class LogOptions:
    input_shift: int
    output_scale: int


@dataclass(frozen=True)
class StackerOptions:
    channels: int
    left: int  # Frames of context, like the next.
    right: int
    step: int


@dataclass(frozen=True)
class FrameOptions:
    length: int
    step: int
    prefill: bool = False  # A stream starts with zeros, so that its first step completes a frame.


class Part(StrEnum):
    """What a spectrum keeps of each bin."""

    COMPLEX = "complex"
    REAL = "real"
    IMAGINARY = "imaginary"
    POWER = "power"
    MAGNITUDE = "magnitude"


@dataclass(frozen=True)
class SpectrumOptions:
    fft_length: int
    part: Part
    bins: int  # It keeps only the first so many.
    step: int  # Values of the input from the start of one row to the next. Rows may overlap.
