"""What a caller can choose about a compilation."""

from dataclasses import dataclass, field

from helia_aot.rules import Rules
from helia_aot.targets.cpus import Cpu


@dataclass(frozen=True)
class CompileOptions:
    prefix: str = "model"
    cpu: Cpu = Cpu.CORTEX_M55
    # Kernels get weak names that depend only on their code, so that modules share equal ones.
    link_once: bool = False
    section: str | None = None  # For the weights and the arena.
    section_macro: str | None = None  # If given, `section` applies only where this is defined.
    rules: Rules = field(default_factory=Rules)
