"""Checks what Vela wrote for the driver: a few driver actions, then the NPU's command stream."""

from collections.abc import Iterator, Sequence

import numpy as np

from helia_aot.errors import Unsupported
from packager.outputs.npu.vela import ACCELERATOR

_ADVICE = "Give --npu the original .tflite instead, and bento-pack runs Vela for this kit."

_MAGIC = b"COP1"
_CONFIGURATION, _COMMAND_STREAM, _NO_OPERATION = 1, 2, 5  # An action's kind, in its lowest byte.
_HEAD_WORDS = 4  # The magic, the configuration's action, the configuration and the ID word.
_KIT_CONFIGURATION = 0x1807  # Ethos-U55, 24 KB of shared RAM, 2**7 MACs a cycle.
_KIT_ARCHITECTURE = 0x100  # 1.0: the top 12 bits of the ID word.
_PRODUCTS = {0: "ethos-u55", 1: "ethos-u65", 2: "ethos-u85"}
_STREAM_ALIGNMENT_WORDS = 4

_HAS_PAYLOAD = 0x4000
# NPU_SET_{IFM,OFM,WEIGHT,SCALE,DMA0_SRC,DMA0_DST,IFM2}_REGION.
_SET_REGION = {0x10F, 0x11F, 0x128, 0x129, 0x130, 0x131, 0x18F}
_REGIONS = {0, 1, 0x103}  # The weights, the arena, and the NPU's own RAM.


def check_payload(payload: bytes) -> None:
    """Raises at all that the kit's driver would refuse, and at memory that the kit lacks."""
    if not payload.startswith(_MAGIC) or len(payload) % 4:
        raise Unsupported(f"Vela's data starts with {payload[:4]!r}, and not {_MAGIC!r}", _ADVICE)
    words = np.frombuffer(payload, "<u4").tolist()
    if len(words) <= _HEAD_WORDS or words[1] & 0xFF != _CONFIGURATION:
        raise Unsupported("Vela's data names no accelerator", _ADVICE)
    _check_accelerator(*words[2:_HEAD_WORDS])
    actions = (i for i in range(_HEAD_WORDS, len(words)) if words[i] & 0xFF != _NO_OPERATION)
    action = next(actions, 0)
    word, commands = words[action], words[action + 1 :]
    length = (word & 0xFF00) << 8 | word >> 16  # Byte 1 holds its top 8 bits.
    is_aligned = (action + 1) % _STREAM_ALIGNMENT_WORDS == 0
    if word & 0xFF != _COMMAND_STREAM or length != len(commands) or not is_aligned:
        raise Unsupported("Vela's command stream is damaged", _ADVICE)
    if others := {*_regions(commands)} - _REGIONS:
        raise Unsupported(
            f"Vela compiled it for a memory mode with a cache of its own (region {min(others)}), "
            "which the kit lacks",
            _ADVICE,
        )


def _check_accelerator(configuration: int, identity: int) -> None:
    if configuration != _KIT_CONFIGURATION:
        found = f"{_PRODUCTS.get(configuration >> 28, 'ethos-u')}-{1 << (configuration & 0xF)}"
        raise Unsupported(
            f"Vela compiled it for {found} (configuration {configuration:#x}), and the kit has "
            f"{ACCELERATOR} ({_KIT_CONFIGURATION:#x})",
            _ADVICE,
        )
    if identity >> 20 != _KIT_ARCHITECTURE:
        found = f"{identity >> 28}.{identity >> 20 & 0xFF}"
        raise Unsupported(f"Vela compiled it for architecture {found}, and not 1.0", _ADVICE)


def _regions(commands: Sequence[int]) -> Iterator[int]:
    words = iter(commands)
    for word in words:
        if word & _HAS_PAYLOAD:
            next(words, None)
        elif word & 0xFFFF in _SET_REGION:
            yield word >> 16
