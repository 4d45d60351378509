"""The `gc` module, over a heap that stands for the kit's 64 KB.

Most objects take twice the room on a 64-bit computer, so a script gets twice the kit's heap, and
the amounts that it is told are halved.
"""

import gc as _gc
from gc import collect, disable, enable, isenabled, threshold  # noqa: F401

KIT_BYTES = 64 * 1024
_ALLOWED_BYTES = 2 * KIT_BYTES
_BALLAST_PIECE_BYTES = 1024
_BYTES_BETWEEN_COLLECTIONS = 16 * 1024

_ballast = []


def mem_free():
    return _gc.mem_free() // 2


def mem_alloc():
    return KIT_BYTES - mem_free()


def free_bytes():
    collect()
    return _gc.mem_free()


def shrink(script_bytes=0):
    """Fills all but the script's share. The board's own modules are C on the kit, and so free."""
    collect()
    while _gc.mem_free() + script_bytes > _ALLOWED_BYTES:
        _ballast.append(bytearray(_BALLAST_PIECE_BYTES))
    # Each call leaves garbage that a kit's would not. Left to fill the heap, it would scatter the
    # script's own objects so widely that no list had room to grow.
    threshold(_BYTES_BETWEEN_COLLECTIONS)


def grow():
    """Makes room to report on a script that filled its share. Gives the bytes that it holds."""
    held = _ALLOWED_BYTES - free_bytes()
    _ballast.clear()
    return held
