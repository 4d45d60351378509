"""Small models for the six built-in rows, whose real ones are the vendor's and cannot be shipped.

`scripts/train_stand_ins.py` trains them on the bench's synthetic signals. Each is packed and built
when its row is first selected, into a firmware of its own that is kept in the user's cache. So they
cost `add-model` no time, and take none of the memory that is counted for the user's models.
"""

import hashlib
from collections.abc import Collection
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path

from firmware_stubs import STUBS
from packager.base.interaction import SILENT, Interaction
from packager.base.locks import cache_folder
from packager.base.output_folder import replace_file
from packager.boards.check import Model
from packager.boards.virtual.cm55 import start_cm55
from packager.boards.virtual.model_core import ModelCore
from packager.boards.virtual.tree import build_tree, scratch_tree
from packager.engine.slots import SLOTS, Slot
from packager.native.toolchain import HOST, find_compiler
from packager.sdk.install import carry_out, plan_install
from packager.sdk.records import read_records
from packager.sdk.survey import Survey
from packager.sdk.tree import Tree

FOLDER = Path(__file__).parent


class StandIns:
    """The stand-ins of one board while it is on. With no `slots`, its empty rows fail to load."""

    def __init__(
        self, slots: Collection[Slot] = (), cpu: str = HOST, interaction: Interaction = SILENT
    ) -> None:
        self.started: dict[int, ModelCore] = {}  # By row.
        self._slots = {row: slot for row, slot in enumerate(SLOTS.values()) if slot in slots}
        self._cpu, self._interaction = cpu, interaction
        self._processes = ExitStack()

    def covers(self, row: Model) -> bool:
        slot = self._slots.get(row["index"])
        return slot is not None and slot.title == row["name"]

    def core(self, row: Model) -> ModelCore:
        index = row["index"]
        if index not in self.started:
            slot = self._slots[index]
            image = _image(slot, self._cpu, self._interaction)
            self.started[index] = ModelCore(self._processes.enter_context(start_cm55(image)))
            self._interaction.note(
                f'"{slot.title}" is a stand-in, trained on synthetic signals: not the kit\'s model.'
            )
        return self.started[index]

    def close(self) -> None:
        self._processes.close()


def empty_slots(root: Path) -> list[Slot]:
    """A slot that the user has filled gets no stand-in, even if their model fails to load."""
    if not root.exists():
        return [*SLOTS.values()]
    records = read_records(Tree(root))
    survey, filled = Survey(Tree(root), records, name=""), {record.slot for record in records}
    return [s for s in SLOTS.values() if s.name not in filled and not survey.model_files(s.name)]


def build_image(slot: Slot, cpu: str) -> bytes:
    """As `add-model MODEL --slot NAME` would, on a new board."""
    from packager.card.draft import Draft  # The compiler is slow to import.
    from packager.outputs.pack import make_pack

    pack = make_pack(Draft(FOLDER / f"{slot.name}.tflite"))
    with scratch_tree() as root:
        carry_out(Tree(root), plan_install(Tree(root), pack, slot=slot.name))
        return build_tree(root, find_compiler(cpu)).read_bytes()


def _image(slot: Slot, cpu: str, interaction: Interaction) -> bytes:
    sources = [*FOLDER.glob(f"{slot.name}.*"), *STUBS.glob("lib/*/*")]
    digest = hashlib.sha256(version("bento-pack").encode())
    for source in sorted(sources):
        digest.update(source.read_bytes())
    cached = cache_folder() / "stand-ins" / f"{slot.name}-{cpu}-{digest.hexdigest()[:16]}"
    if not cached.exists():
        with interaction.step(f"Building the stand-in for {slot.title}, once"):
            replace_file(cached, build_image(slot, cpu))
    return cached.read_bytes()
