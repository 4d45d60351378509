"""How library code reaches the user, without knowing about terminals."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager


class Interaction:
    """The silent default, for scripts and notebooks. The command line has its own subclass."""

    can_ask = False

    @contextmanager
    def step(self, doing: str) -> Iterator[None]:
        """Brackets work that takes a while."""
        yield

    def progress(self, detail: str) -> None:
        """Replaces the detail shown beside the current step."""

    def note(self, text: str) -> None:
        """Something the user should know, but need not answer."""

    def ask(self, question: str, default: str | None = None, choices: Sequence[str] = ()) -> str:
        """Call only when `can_ask`."""
        raise RuntimeError(f"nobody is there to answer: {question}")

    def confirm(self, question: str) -> bool:
        """No, unless a person says yes."""
        return False


SILENT = Interaction()
