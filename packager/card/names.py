"""The C prefix, and the text of a registry row."""

import re
import unicodedata
import zlib

from packager.base.errors import InputError
from packager.card.draft import Draft
from packager.engine.contract import MAX_TEXT_BYTES

MAX_NAME_LENGTH = 40
MAX_DESCRIPTION_BYTES = 255
_FIRMWARE_PREFIXES = {"ai_engine", "ai_model"}


def c_name(text: str) -> str:
    """A lower-case C identifier. Text that is not ASCII gets a checksum, to keep names apart."""
    name = "_".join(re.findall(r"[a-z0-9]+", text.lower()))
    if not name or not text.isascii():
        checksum = zlib.crc32(unicodedata.normalize("NFC", text).encode(errors="replace"))
        name = f"{name or 'm'}_{checksum:08x}"
    return f"m{name}" if name[0].isdigit() or name in _FIRMWARE_PREFIXES else name


def check_text(what: str, text: str, limit: int = MAX_TEXT_BYTES) -> str:
    if not text.strip():
        raise InputError(f"{what} is empty", "Give it some text.")
    if any(unicodedata.category(letter) in ("Cc", "Cs") for letter in text):
        raise InputError(
            f"{what} {text!r} holds a control character, or bytes that are not UTF-8",
            "Type it again as one line of text.",
        )
    if (size := len(text.encode())) > limit:
        raise InputError(
            f"{what} {text!r:.100} is too long: {size} bytes, and the board shows {limit}",
            "Shorten it. A Thai letter takes 3 bytes.",
        )
    return text


def settle_names(draft: Draft) -> tuple[str, str, str]:
    """The C prefix, the title and the description."""
    draft.infer("name", draft.model.stem, "the file name")
    given = draft.card.name or ""
    name = c_name(given)
    if len(name) > MAX_NAME_LENGTH:
        raise InputError(
            f"the name {given!r:.100} is too long: {len(name)} letters, and the limit is "
            f"{MAX_NAME_LENGTH}",
            "Give a shorter one with --name.",
        )
    words = re.split(r"[\s_]+", given)
    draft.infer("title", " ".join(w[0].upper() + w[1:] for w in words if w) or name, "the name")
    title = check_text("the title (--title)", (draft.card.title or "").strip())
    description = " ".join((draft.card.description or title).split())
    draft.show("name", name)
    draft.show("title", title)
    return name, title, check_text("the description", description, MAX_DESCRIPTION_BYTES)
