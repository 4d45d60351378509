"""The base of the card and of each of its sections, and the kinds of value that they share."""

import re
from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

TIME_FIRST, CHANNELS_FIRST = "time-first", "channels-first"


class Section(BaseModel):
    """A card is read as text throughout, so that a label such as `no` or `007` stays as typed."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )
    # Whether a key with no value counts as left out. Not where a default would then apply unseen.
    allows_blanks: ClassVar[bool] = False

    @property
    def given(self) -> dict[str, Any]:
        """The keys that were written, with their values."""
        return {key: getattr(self, key) for key in self.model_fields_set}

    def replace(self, **values: object) -> Self:
        """A copy with other values, which are not checked."""
        return self.model_copy(update=values)

    @classmethod
    def key_named(cls, spelling: object) -> str | None:
        """The key that the user means by `spelling`, if it is one."""
        for key, field in cls.model_fields.items():
            alias = field.validation_alias
            if _tidy(spelling) in (alias.choices if isinstance(alias, AliasChoices) else [key]):
                return key
        return None

    @model_validator(mode="before")
    @classmethod
    def _tidy_keys(cls, values: Any) -> Any:
        if isinstance(values, str) and ":" in values:
            raise ValueError("put a space after the colon")
        if not isinstance(values, dict):
            return values
        tidy = {_tidy(key): value for key, value in values.items()}
        if len(tidy) < len(values):
            raise ValueError("a key is given twice, in different spellings")
        for key in (key for key, value in tidy.items() if value is not None and not str(value)):
            if not (cls.allows_blanks and cls.key_named(key)):
                raise ValueError(_why_blank(key))
        return {key: value for key, value in tidy.items() if value is not None and str(value)}


def _tidy(key: object) -> str:
    """Letter case and hyphens in a key do not matter."""
    return str(key).strip().lower().replace("-", "_")


def _why_blank(key: str) -> str:
    """Between braces, YAML takes whatever lacks a colon and a space for a key with no value."""
    if any(mark in key for mark in ":= "):
        return f"write {key!r:.40} with a colon and a space before its value"
    if key.lstrip("_")[:1].isdigit():
        return f"the comma before {key!r:.40} ends a value; write 0.125, and a list as [1, 2]"
    return f"{key!r:.40} has no value; give it one, or delete it"


def if_text(convert: Callable[[str], object]) -> BeforeValidator:
    """Converts a value that was written as text, less the spaces round it. Any other passes."""
    return BeforeValidator(
        lambda value: convert(value.strip()) if isinstance(value, str) else value
    )


# For a Literal or an enum: `Annotated[Literal["a", "b"], AnyCase]`.
AnyCase = if_text(str.lower)
Words = if_text(re.compile(r"[,;\s]+").split)  # Takes `a, b` or `a b` as well as `[a, b]`.
Layout = Annotated[Literal["time-first", "channels-first"], AnyCase]
Count = Annotated[int, Field(ge=1, le=1_000_000)]
