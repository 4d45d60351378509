"""The last line of each file that goes on a board, which shows that we wrote it.

    # bento-pack <size of the facts, in 6 digits> <SHA-256 of all that comes before>

The facts are a line of JSON before it, as a comment. MicroPython reads no further in a .mpy file
than its code, so `edge_ai.py` can list the models without importing any.
"""

import hashlib
import json
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

FORMAT = 1
_MARK = b"\n# bento-pack "
_SIZE_DIGITS = 6
_DIGEST_LINE_BYTES = 65
SEAL_BYTES = len(_MARK) + _SIZE_DIGITS + 1 + _DIGEST_LINE_BYTES


def sealed(content: bytes, facts: Mapping[str, object]) -> bytes:
    text = json.dumps({"format": FORMAT, **facts}, ensure_ascii=False).encode()
    body = content + b"\n# " + text + _MARK + b"%0*d " % (_SIZE_DIGITS, len(text))
    return body + _digest_line(body)


def edge_ai_file() -> bytes:
    return sealed(files("mp_modules").joinpath("any_board/edge_ai.py").read_bytes(), {})


def is_sealed(data: bytes) -> bool:
    return data[-_DIGEST_LINE_BYTES:] == _digest_line(data[:-_DIGEST_LINE_BYTES])


def digest_of(data: bytes) -> str:
    """What a sealed file says its own hash is."""
    return data[-_DIGEST_LINE_BYTES:].decode().strip()


def tail_size(data: bytes) -> int:
    """How many bytes the facts and the seal take. The end of a file is enough for this."""
    return int(data[-SEAL_BYTES + len(_MARK) :][:_SIZE_DIGITS]) + SEAL_BYTES


def facts_of(data: bytes) -> dict[str, Any]:
    return json.loads(data[-tail_size(data) : -SEAL_BYTES])


def _digest_line(body: bytes) -> bytes:
    return hashlib.sha256(body).hexdigest().encode() + b"\n"
