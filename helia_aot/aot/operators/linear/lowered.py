"""What the passes add to a convolution."""

from dataclasses import dataclass, field
from typing import Any

from helia_aot.air.options import ConvOptions
from helia_aot.aot.operators.linear.conv_plan import Budget


@dataclass(frozen=True)
class LoweredOptions(ConvOptions):
    budget: Budget = field(default_factory=Budget)

    @classmethod
    def of(cls, options: ConvOptions, **changes: Any) -> "LoweredOptions":
        return cls(**vars(options) | changes)
