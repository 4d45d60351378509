"""A card while it is being completed, with the origin of each value."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from packager.base.errors import InputError
from packager.base.interaction import SILENT, Interaction
from packager.card.files import card_path, check_card, read_card
from packager.card.model_file import unzipped
from packager.card.schema import Card
from packager.engine.contract import Setting

ASSUMED = "ASSUMED"
COMMAND_LINE = "the command line"
ANSWER = "your answer"
NO_FLAGS = Card()


@dataclass(frozen=True)
class Question:
    key: str  # In the card.
    text: str
    flag: str  # What answers it in a script, with an example: "--labels idle,wave".
    guess: object  # Stands in for the answer on the virtual board. None if nothing can.
    choices: Sequence[str] = ()
    check: Callable[[Card], object] = lambda card: None  # Raises InputError at a bad answer.
    offer: str | None = None  # The answer that pressing Enter gives.


class Draft:
    """Flags override the card. The rest is inferred, asked for or, failing that, guessed.

    Guessing lets one run find every gap; `finish` decides whether the guesses may stand.
    """

    def __init__(
        self,
        model: Path,
        flags: Card = NO_FLAGS,
        interaction: Interaction = SILENT,
        vela_output: Path | None = None,
    ) -> None:
        """If the user named Vela's output, `model` is the original that it was made from."""
        self.model, self.flags, self.interaction = model, flags, interaction
        self.named_file = vela_output or model
        own_card = card_path(self.named_file)
        self.path = own_card if own_card.exists() else card_path(model)
        self.saved = read_card(self.path)
        self.card = self.saved.replace(**flags.given)
        self.origins = dict.fromkeys(self.saved.given, self.path.name)
        self.origins |= dict.fromkeys(flags.given, COMMAND_LINE)
        self._guessed: list[Question] = []
        self._shown: dict[str, Setting] = {}

    def infer(self, key: str, value: object, origin: str) -> None:
        """Fills `key`, unless it has a value already."""
        if getattr(self.card, key) is None:
            self.replace(key, value, origin)

    def replace(self, key: str, value: object, origin: str) -> None:
        self.card = self._with(key, value)
        self.origins[key] = origin

    def require(self, question: Question) -> None:
        """Fills the question's key, unless it has a value already."""
        if getattr(self.card, question.key) is not None:
            return
        if not self.interaction.can_ask:
            self._guessed.append(question)
            if question.guess is None:
                raise self._gaps()
            self.infer(question.key, question.guess, ASSUMED)
            return
        while True:
            prompt = question.text.removesuffix(".")  # A colon follows it.
            answer = self.interaction.ask(prompt, question.offer, question.choices)
            try:
                card = self._with(question.key, answer)
                if getattr(card, question.key) is not None:
                    question.check(card)
                    break
            except InputError as error:
                self.interaction.note(str(error))
        self.replace(question.key, answer, ANSWER)

    def confirm(self, key: str, value: object, question: str) -> bool:
        """For what is never guessed: sets `key` only if a person says yes."""
        agreed = self.interaction.can_ask and self.interaction.confirm(question)
        if agreed:
            self.replace(key, value, ANSWER)
        return agreed

    def check_consent_to_code(self, allow_user_code: bool) -> None:
        """For a command that runs the card's front end on this computer."""
        if self.card.custom and not allow_user_code:
            raise InputError(
                f"{self.path.name} names C of its own, {self.card.custom.source}, which would run "
                "on this computer with your rights.",
                "Read it, and if you trust it, add --allow-user-code.",
            )

    def is_guess(self, key: str) -> bool:
        return self.origins.get(key) == ASSUMED

    def is_in_card(self, key: str) -> bool:
        return self.origins.get(key) == self.path.name

    def locate(self, key: str, file: str) -> Path:
        """The file that the value of `key` names. In the card, a path is relative to the card."""
        folder = self.path.parent if self.is_in_card(key) else Path()
        path = folder / os.path.expanduser(file.strip(" '\"").replace("\0", ""))
        if not path.is_file():
            raise InputError(f"there is no file {path}, which `{key}` names", "Check the path.")
        return path

    def spelt_in_card(self, file: Path) -> str:
        """Relative where the file can travel with the card's folder."""
        file, folder = file.parent.resolve() / file.name, self.path.parent.resolve()
        return (file.relative_to(folder) if file.is_relative_to(folder) else file).as_posix()

    def show(self, key: str, value: str, origin: str | None = None) -> None:
        """Adds a line to the summary."""
        self._shown[key] = Setting(key, value, origin or self.origins.get(key, "default"))

    @property
    def settings(self) -> tuple[Setting, ...]:
        return tuple(self._shown.values())

    def finish(self, allow_guesses: bool) -> tuple[str, ...]:
        """Describes each guess that was made, or raises if guesses are not allowed."""
        if self._guessed and not allow_guesses:
            raise self._gaps()
        return tuple(
            f"{q.key} is {_as_text(q.guess)} (settle it with {q.flag})" for q in self._guessed
        )

    def save(self) -> None:
        """Saves the answers, and the flags that they may depend on. No saved value is replaced."""
        if ANSWER not in self.origins.values():
            return
        if self.path.parent != self.model.parent and unzipped(self.model) != self.model:
            self.interaction.note(f"Your answers were not saved: the card is in {self.model.name}.")
            return
        from packager.card.saving import save_answers  # Its library is slow to import.

        keys = {key for key, origin in self.origins.items() if origin in (ANSWER, COMMAND_LINE)}
        values = self.card.model_dump(
            mode="json", include=keys - self.saved.given.keys(), exclude_unset=True
        )
        for key, file in self.card.named_files.items():
            if key in values:
                values[key] = self.spelt_in_card(self.locate(key, file))
        try:
            save_answers(self.path, values)
        except (OSError, InputError) as error:
            self.interaction.note(f"Your answers could not be saved: {error}")
        else:
            self.interaction.note(f"Saved your answers in {self.path}")

    def _gaps(self) -> InputError:
        gaps = "".join(f"\n  {q.flag}\n      {q.text}" for q in self._guessed)
        return InputError(
            f"{self.model.name} does not say all that a pack needs. Add:{gaps}",
            f"Or put the answers in {self.path.name}, or run this on a terminal to be asked.",
        )

    def _with(self, key: str, value: object) -> Card:
        checked = check_card({key: value}, f"the value of {key}")
        return self.card.replace(**{key: getattr(checked, key)})


def _as_text(value: object) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
