"""Vela's estimate beside the CPU's, and which of the two to choose."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from helia_aot.compiler import CompiledModule, CompileOptions
from helia_aot.errors import CompileError
from packager.base.errors import PackError
from packager.commands.measure.meter import open_meter
from packager.commands.measure.profile import CLOCK_HZ, run_once
from packager.native.build import Build
from packager.outputs.npu.module import read_vela_output
from packager.outputs.npu.vela import INSTALL_HINT, has_vela, run_vela
from packager.sdk.limits import WEIGHTS_FREE_WITH_SIX_MODELS

CAVEAT = (
    "Neither figure has been checked on a kit. Vela's leaves out the driver's own work and the "
    "layers that stay on the CPU. A CPU pack that reuses work across windows beats its figure."
)
# The NPU is woken, reset and waited for on every run, and needs the caches cleaned around it.
_LEAST_SAVING_MS, _LEAST_SPEED_UP = 1.0, 2.0
_MOST_LAYERS = 400


@dataclass(frozen=True)
class Estimate:
    """Of one run on a whole window. The NPU has the CPU's clock."""

    cycles: int
    method: str
    weights_bytes: int
    ram_bytes: int

    @property
    def milliseconds(self) -> float:
        return 1000 * self.cycles / CLOCK_HZ

    @property
    def total_bytes(self) -> int:
        return self.weights_bytes + self.ram_bytes


@dataclass(frozen=True)
class Comparison:
    recommended: str  # "cpu" or "npu".
    reason: str
    cpu: Estimate | None = None  # Both are None if Vela gave no estimate.
    npu: Estimate | None = None
    left_on_cpu: tuple[str, ...] = ()  # Vela's reasons.


def compare(
    source: Path, for_cpu: CompiledModule, build: Build, at_any_size: bool = False
) -> Comparison:
    """`build` is that of `for_cpu`."""
    if not has_vela():
        return Comparison("cpu", f"Vela is not installed, so it gave no estimate. {INSTALL_HINT}")
    if len(for_cpu.layers) > _MOST_LAYERS and not at_any_size:
        slow = f"Vela takes many seconds over {len(for_cpu.layers):,} layers, so it was not asked."
        return Comparison("cpu", f"{slow} Add --npu for its estimate.")
    try:
        output = run_vela(source)
        module = read_vela_output(output.flatbuffer).compile(CompileOptions())
    except PackError as refusal:
        return Comparison("cpu", refusal.problem)
    except CompileError as refusal:
        return Comparison("cpu", f"Vela's output cannot be compiled: {refusal.obstacles[0]}")
    npu = Estimate(output.cycles, "Vela's estimate", module.weights_bytes, module.ram_bytes)
    cpu = Estimate(*_cpu_cycles(for_cpu, build), for_cpu.weights_bytes, for_cpu.ram_bytes)
    share_left = min(_macs(module) / max(_macs(for_cpu), 1), 1)
    return Comparison(*_recommend(cpu, npu, share_left), cpu, npu, output.reasons)


def _macs(module: CompiledModule) -> int:
    return sum(module.macs.values())


def _cpu_cycles(module: CompiledModule, build: Build) -> tuple[int, str]:
    with suppress(PackError), open_meter() as meter:  # It needs QEMU and the Arm GCC.
        return run_once(module, build, meter).total.cycles, "modelled on QEMU"
    return module.rough_cycles, "guessed from the MACs"


def _recommend(cpu: Estimate, npu: Estimate, share_left: float) -> tuple[str, str]:
    """`share_left` is the share of the MACs that the CPU would still do."""
    with_npu = npu.milliseconds + share_left * cpu.milliseconds
    saving = cpu.milliseconds - with_npu
    if npu.total_bytes > WEIGHTS_FREE_WITH_SIX_MODELS >= cpu.total_bytes:
        return "cpu", "Only its weights and buffers fit beside the six built-in models."
    if saving >= _LEAST_SAVING_MS and cpu.milliseconds >= _LEAST_SPEED_UP * with_npu:
        return "npu", f"It would save about {saving:.2g} ms a run. Add --npu to use it."
    if saving <= 0:
        return "cpu", "The NPU would be no faster."
    return "cpu", f"The NPU would save {saving:.2g} ms a run at most, before the driver's own work."
