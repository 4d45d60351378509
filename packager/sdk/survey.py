"""What a tree holds besides the pack that is being installed."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from packager.engine.slots import SLOTS
from packager.native.c_source import STRING, defines_strongly, live_code, string_values
from packager.sdk import makefile
from packager.sdk.records import Record
from packager.sdk.routes.choose import builds_engine
from packager.sdk.routes.row import enabled_rows
from packager.sdk.tree import CM55, ENGINE_SOURCE, MAKEFILE, MODELS, Tree

_REGISTER_CALL = re.compile(r"\bai_engine_register\s*\((?!\s*const\b)")
_NOT_BUILT = ("build", "examples")  # Folders of proj_cm55.
_ENGINE_FILES = ("/ai_engine.c", "/ai_model_staged.c")  # Their calls are for staged models.


@dataclass
class Survey:
    tree: Tree
    records: list[Record]  # Every install, an earlier one of this pack included.
    name: str

    @property
    def others(self) -> list[Record]:
        return [record for record in self.records if record.name != self.name]

    @cached_property
    def listed_models(self) -> list[str]:
        return makefile.ai_models(self.tree.text(MAKEFILE))

    def model_files(self, model: str) -> list[str]:
        """The user's or the vendor's files that the Makefile takes for an entry of AI_MODELS."""
        patterns = (f"model_{model}.c", f"{model}_lib*.a")
        return self._foreign(p for pattern in patterns for p in self.tree.models_dir.glob(pattern))

    def definers(self, function: str) -> list[str]:
        """The user's sources that define `function`. A weak stub is there to be replaced."""
        return [
            path
            for path, text in self._sources.items()
            if function in text and defines_strongly(live_code(text), function)
        ]

    def row_count(self) -> int:
        """Without this pack. Each call in the user's code is taken to add one row."""
        calls = (_REGISTER_CALL.findall(live_code(text)) for text in self._registering.values())
        registered = sum(map(len, calls)) + sum(r.route == "register" for r in self.others)
        return registered + (len(self._engine_rows) if builds_engine(self.tree) else len(SLOTS))

    def titles(self) -> dict[str, str]:
        """Whose each title is."""
        owners = {}
        for path, text in {**self._registering, ENGINE_SOURCE: "".join(self._engine_rows)}.items():
            for literal in re.findall(rf"\.name\s*=\s*({STRING})", live_code(text, True)):
                with suppress(ValueError):
                    owners[string_values(literal)[0]] = f"a row in {path}"
        owners |= {record.title: f"the model {record.name}" for record in self.others}
        return owners | {slot.title: f"the slot {slot.name}" for slot in SLOTS.values()}

    @cached_property
    def _engine_rows(self) -> list[str]:
        if not builds_engine(self.tree):
            return []
        listed = [model for model in self.listed_models if model != self.name]
        return enabled_rows(self.tree.text(ENGINE_SOURCE), listed)

    @cached_property
    def _registering(self) -> dict[str, str]:
        return {
            path: text
            for path, text in self._sources.items()
            if "ai_engine_register" in text and not path.endswith(_ENGINE_FILES)
        }

    @cached_property
    def _sources(self) -> dict[str, str]:
        return {
            path: self.tree.text(path)
            for path in self._foreign(self._walk())
            if not (model := re.fullmatch(rf"{MODELS}/model_(\w+)\.c", path))
            or model[1] in self.listed_models
        }

    def _walk(self) -> Iterator[Path]:
        for folder, subfolders, names in os.walk(self.tree.root / CM55):
            subfolders[:] = [name for name in subfolders if name not in _NOT_BUILT]
            yield from (Path(folder, name) for name in names if name.endswith(".c"))

    def _foreign(self, paths: Iterator[Path]) -> list[str]:
        relative = {path.relative_to(self.tree.root).as_posix() for path in paths}
        return sorted(relative.difference(*(record.files for record in self.records)))
