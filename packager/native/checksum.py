"""The checksum with which a pack's init finds damage to its constants."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from helia_aot.compiler import CompiledModule


@dataclass(frozen=True)
class Stored:
    """A constant object of the generated C."""

    header: str  # The file that declares it, with its size.
    symbol: str
    arrays: Sequence[np.ndarray]  # Its members, in order and in their C types.


def constants_of(module: CompiledModule) -> list[Stored]:
    prefix = module.options.prefix
    return [
        Stored(
            f"{prefix}_weights.h",
            f"{prefix}_{pool.name}",
            [c.array for c in pool.constants.values()],
        )
        for pool in module.pools
    ]


def checksum(objects: Iterable[Stored]) -> int:
    """CRC-32 of the bytes that are not zero, so that a C compiler's padding does not count."""
    content = b"".join(array.tobytes() for stored in objects for array in stored.arrays)
    return zlib.crc32(content.replace(b"\0", b""))
