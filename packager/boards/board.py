"""What a kit and the virtual board have in common."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from packager.base.interaction import Interaction
from packager.boards.repl import Repl

VIRTUAL = "virtual"  # As a value of --port.


@dataclass(frozen=True)
class Firmware:
    """A finished build. A `native` one runs on the host, and need not be an ELF file."""

    tree: Path
    elf: Path
    native: bool = False


class Board(ABC):
    name: str
    serial: str | None = None  # Of its debug probe.

    @property
    def label(self) -> str:
        """The name, and anything that a report should say about how the board runs."""
        return self.name

    @abstractmethod
    def flash(self, firmware: Firmware, interaction: Interaction) -> bool:
        """True if this board is known to hold exactly `firmware` afterwards."""

    @abstractmethod
    def connect(self, interaction: Interaction) -> AbstractContextManager[Repl]: ...

    @abstractmethod
    def claimed(self, interaction: Interaction) -> AbstractContextManager[None]:
        """Keeps other commands off this board. It may be nested."""

    def not_checked(self) -> list[str]:
        """What a passed check on this board leaves open."""
        return []
