"""Runs Arm's Vela for the kit's NPU, and recognises a file that it has compiled."""

import csv
import re
import sys
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import tflite

from helia_aot.converters.litert.reader import DAMAGE
from packager.base import processes
from packager.base.errors import InputError, PackError
from packager.card.model_file import read_tflite

OPERATOR = "ethos-u"
ACCELERATOR = "ethos-u55-128"
INSTALL_HINT = "Install it with `pip install ethos-u-vela`."

_FLAGS = (
    f"--accelerator-config={ACCELERATOR}",
    "--optimise=Performance",
    f"--config={Path(__file__).with_name('kit.ini')}",
    "--system-config=PSE8x_U55_400MHz_SOCMEM_200MHz_QUAD_XIP",
    "--memory-mode=Sram_Only",
)
_MOST_OPERATOR_CODES = 1024


@dataclass(frozen=True)
class VelaOutput:
    flatbuffer: bytes
    cycles: int  # Vela's estimate, for the NPU's share of one run.
    reasons: tuple[str, ...]  # Why operators were left on the CPU.


def has_vela() -> bool:
    return bool(find_spec("ethosu") and find_spec("ethosu.vela"))


def check_vela() -> None:
    if not has_vela():
        raise PackError("--npu needs Arm's Vela compiler, which is not installed.", INSTALL_HINT)


def is_vela_output(content: bytes) -> bool:
    """A damaged file is not, and the compiler's reader will say what is wrong with it."""
    try:
        root = tflite.Model.GetRootAs(content)
        codes = map(
            root.OperatorCodes, range(min(root.OperatorCodesLength(), _MOST_OPERATOR_CODES))
        )
        return any(code.CustomCode() == OPERATOR.encode() for code in codes)
    except DAMAGE:
        return False


def with_initialisers_first(content: bytes) -> bytes:
    """Vela may move CALL_ONCE behind the first reads of the variables that it sets."""
    with suppress(*DAMAGE):
        if tflite.Model.GetRootAs(content).SubgraphsLength() > 1:
            from packager.base.flatbuffer import pack, unpack

            model = unpack(content)
            codes = [code.builtinCode for code in model.operatorCodes]
            operators = model.subgraphs[0].operators
            operators.sort(key=lambda it: codes[it.opcodeIndex] != tflite.BuiltinOperator.CALL_ONCE)
            return pack(model)
    return content


def run_vela(source: Path) -> VelaOutput:
    """Raises if no part of the model can run on the NPU."""
    check_vela()
    with TemporaryDirectory(prefix="bento-pack-") as name:
        folder = Path(name)
        (folder / "model.tflite").write_bytes(read_tflite(source))
        command = [sys.executable, "-m", "ethosu.vela", "model.tflite", "--output-dir=.", *_FLAGS]
        status, log = processes.run(command, cwd=folder)
        compiled, summaries = folder / "model_vela.tflite", [*folder.glob("*.csv")]
        if status or not (compiled.exists() and summaries):
            last_words = "".join(f"  {line[:200]}\n" for line in log.strip().splitlines()[-3:])
            raise PackError(
                f"Vela could not compile {source.name}.",
                f"{last_words}Leave out --npu, to run it on the CPU.",
            )
        (summary,) = csv.DictReader(summaries[0].read_text(encoding="utf-8").splitlines())
        flatbuffer, reasons = compiled.read_bytes(), _reasons(log)
    if not is_vela_output(flatbuffer):
        raise InputError(
            f"Vela put no part of {source.name} on the NPU"
            + "".join(f"\n  - {reason}" for reason in reasons[:3]),
            "The NPU computes in integers. Convert the model to full int8, or leave out --npu.",
        )
    return VelaOutput(flatbuffer, round(float(summary["cycles_total"])), reasons)


def _reasons(log: str) -> tuple[str, ...]:
    """Vela ends a reason with the tensor's name, in brackets."""
    found = re.findall(r"operator: (\w+),.*\nReason: ([^(\r\n]+)", log)
    return tuple(dict.fromkeys(f"{operator}: {reason.strip()}" for operator, reason in found))
