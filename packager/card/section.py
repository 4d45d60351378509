"""The base of the card and of each of its sections, and the kinds of value that they share."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator


class Section(BaseModel):
    """A card is read as text throughout, so that a label such as `no` or `007` stays as typed."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )

    @property
    def given(self) -> dict[str, Any]:
        """The keys that were written, with their values."""
        return {key: getattr(self, key) for key in self.model_fields_set}

    @model_validator(mode="before")
    @classmethod
    def _tidy_keys(cls, values: Any) -> Any:
        """Letter case and hyphens in a key do not matter, and a key with no value is left out."""
        if not isinstance(values, dict):
            return values
        tidy = {str(key).strip().lower().replace("-", "_"): value for key, value in values.items()}
        if len(tidy) < len(values):
            raise ValueError("a key is given twice, in different spellings")
        return {key: value for key, value in tidy.items() if value is not None and str(value)}


def _lower_case(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


# For a Literal or an enum: `Annotated[Literal["a", "b"], AnyCase]`.
AnyCase = BeforeValidator(_lower_case)
Count = Annotated[int, Field(ge=1, le=1_000_000)]
