"""What a model costs and how often it is right, before or after it is quantised."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from helia_aot.compiler import Cpu
from packager.base.errors import PackError
from packager.card.schema import Card
from packager.commands.measure.benchmark import whole_run
from packager.commands.measure.meter import open_meter, unit_of
from packager.commands.measure.profile import PREFIX
from packager.commands.quantize.examples import Examples, Outputs
from packager.outputs.module import make_module


@dataclass(frozen=True)
class Figures:
    cycles: int  # In `unit_of` the CPU.
    flash: int
    ram: int
    is_estimate: bool  # There is no QEMU or GCC, so flash has only the weights.
    accuracy: float | None
    balanced_accuracy: float | None


def measured(source: Path, sizes: Card, cpu: Cpu, examples: Examples, outputs: Outputs) -> Figures:
    module = make_module(source, PREFIX, cpu, sizes=sizes)
    confusion = examples.confusion(outputs)
    accuracies = confusion.accuracy, confusion.balanced_accuracy
    try:
        with open_meter(cpu) as meter:
            counts = whole_run(module, meter)
    except PackError:
        return Figures(
            module.rough_cycles, module.weights_bytes, module.ram_bytes, True, *accuracies
        )
    return Figures(counts[unit_of(cpu)], counts["flash"], counts["ram"], False, *accuracies)


def agreement(examples: Examples, before: Outputs, after: Outputs) -> tuple[float | None, float]:
    """The share of verdicts that stay the same, and the largest change in an output."""
    pairs = (pair for runs in zip(before, after, strict=True) for pair in zip(*runs, strict=True))
    largest = max(float(np.abs(np.subtract(*pair, dtype=float)).max()) for pair in pairs)
    if not examples.labels:
        return None, largest
    return float(np.mean(examples.verdicts(before) == examples.verdicts(after))), largest
