"""The `mic`, `radar` and `custom` sections of a model card."""

from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BeforeValidator, Field

from packager.card.section import AnyCase, Count, Layout, Section
from packager.engine.feed import MIC

LONGEST_FFT = 8192

Taper = Annotated[Literal["hann", "hamming", "blackman", "rectangular"], AnyCase]
LogKind = Annotated[Literal["ln", "log10", "db", "none"], AnyCase]
Amount = Annotated[float, Field(ge=0, le=1e9)]
FrameLength = Annotated[int, Field(ge=2, le=LONGEST_FFT)]


def _none_is_zero(value: object) -> object:
    return 0 if str(value).strip().lower() in ("none", "null") else value


NoneIsZero = BeforeValidator(_none_is_zero)
BandCount = Annotated[int, Field(ge=0, le=512), NoneIsZero]


def _also(default: float, *names: str) -> Any:
    """A key may be spelt as the training libraries' own argument is. Ours comes first."""
    return Field(default, validation_alias=AliasChoices(*names))


class MicCard(Section):
    """A preset, and the steps in which the training differed from it.

    The defaults are those that presets share: `frontends.mic.settle` adds the preset's own. A
    length of 0 has no default, or follows from the other.
    """

    preset: Annotated[
        Literal["tf.signal", "librosa", "deepcraft", "micro_speech", "waveform"], AnyCase
    ]
    rate_hz: Amount = _also(MIC.rate_hz, "rate_hz", "sr", "sample_rate")
    gain: Annotated[Amount, Field(gt=0)] = 1
    preemphasis: Annotated[float, Field(ge=0, le=1), NoneIsZero] = _also(
        0, "preemphasis", "pre_emphasis"
    )

    frame_length: FrameLength = _also(0, "frame_length", "win_length")
    frame_step: Count = _also(0, "frame_step", "hop_length")
    fft_length: FrameLength = _also(0, "fft_length", "n_fft")
    center: bool = False
    window: Taper = "hann"
    periodic: bool = True
    spectrum: Annotated[Literal["magnitude", "power"], AnyCase] = "magnitude"

    mel_bands: BandCount = _also(20, "mel_bands", "n_mels", "num_mel_bins")
    low_hz: Amount = _also(125, "low_hz", "fmin", "lower_edge_hertz")
    high_hz: Amount = _also(8000, "high_hz", "fmax", "upper_edge_hertz")
    mel_scale: Annotated[Literal["htk", "slaney"], AnyCase] = "htk"
    mel_slopes: Annotated[Literal["mel", "hz", "bins"], AnyCase] = "mel"
    mel_norm: Annotated[Literal["slaney", "none"], AnyCase] = "none"

    log: LogKind = "ln"
    log_offset: Amount = 0
    log_floor: Amount = _also(0, "log_floor", "amin")
    top_db: Annotated[Amount, NoneIsZero] = 0
    ref: Annotated[Literal["1", "max"], AnyCase] = "1"

    mfcc: BandCount = _also(0, "mfcc", "n_mfcc")
    dct: Annotated[Literal["ortho", "htk"], AnyCase] = "ortho"

    deltas: Annotated[int, Field(ge=0, le=2), NoneIsZero] = 0
    delta_width: Annotated[int, Field(ge=3, le=31)] = 5
    delta_method: Annotated[Literal["savgol", "regression"], AnyCase] = "regression"
    layout: Layout | None = "time-first"


class RadarCard(Section):
    range_fft: Annotated[Literal["none", "magnitude", "power", "real", "imaginary"], AnyCase]
    remove_mean: bool = False
    window: Taper = "rectangular"
    periodic: bool = False
    bins: Annotated[int, Field(ge=1, le=65)] = 65
    log: LogKind = "none"
    log_offset: Amount = 0
    log_floor: Amount = 0
    layout: Layout = "time-first"


class CustomCard(Section):
    """`void function(const float *frames, float *features)`, in the file `source`."""

    source: str
    function: Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
    frames: Count  # That it reads at each call.
    step: Count  # Frames from one call to the next.
    features: Count  # That it writes.
    layout: Layout = "time-first"
