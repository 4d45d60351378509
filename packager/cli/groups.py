"""Options that travel together. A command takes a group as one parameter, already built."""

import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

from packager.cli import options
from packager.engine import contract

if TYPE_CHECKING:  # These are slow to import, and `--help` needs none of them.
    from packager.card.draft import Draft
    from packager.card.schema import Card
    from packager.commands.add_model import Choices


class Group:
    """`build` is called with those of the `members` that the user gave."""

    def __init__(self, build: Callable[..., object], **members: Any) -> None:
        self.build, self.members = build, members


def _draft(model: Any, model_output: str | None = None, **flags: object) -> "Draft":
    from packager.card.draft import Draft
    from packager.cli.terminal import Terminal

    return Draft(model, card_of(output=model_output, **flags), Terminal())


def _admit(model: Any, allow_user_code: bool) -> None:
    from packager.card.model_file import admit
    from packager.cli.terminal import Terminal

    admit(model, allow_user_code, Terminal())


def card_of(**flags: object) -> "Card":
    from packager.card.draft import COMMAND_LINE
    from packager.card.files import check_card

    return check_card(flags, COMMAND_LINE)


def _choices(no_build: bool = False, no_flash: bool = False, **given: Any) -> "Choices":
    from packager.commands.add_model import Choices

    return Choices(build=not no_build, flash=not no_flash, **given)


# MODEL and the card's flags. The draft's `interaction` is the terminal.
ModelAndCard = Annotated["Draft", Group(_draft, model=options.ModelFile, **options.CARD_FLAGS)]
Sizes = Annotated["Card", Group(card_of, window=options.Window, input_shape=options.InputShape)]
Packing = Annotated[
    contract.PackOptions,
    Group(
        contract.PackOptions,
        cpu=options.CpuOption,
        npu=options.Npu,
        original=options.Original,
        config=options.Config,
    ),
]
Installing = Annotated[
    "Choices",
    Group(
        _choices,
        sdk=options.Sdk,
        route=options.Route,
        slot=options.Slot,
        port=options.Port,
        all_kits=options.AllKits,
        romfs=options.Romfs,
        no_build=options.NoBuild,
        no_flash=options.NoFlash,
        dry_run=options.DryRun,
        allow_user_code=options.AllowUserCode,
        yes=options.Yes,
    ),
]


def expand_groups(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer must see it. Groups may share a member, which is then one option."""
    own = inspect.signature(command).parameters
    marks = {name: getattr(p.annotation, "__metadata__", [None])[0] for name, p in own.items()}
    groups = {name: mark for name, mark in marks.items() if isinstance(mark, Group)}
    flat: dict[str, inspect.Parameter] = {}
    for name, parameter in own.items():
        parameter = parameter.replace(kind=parameter.KEYWORD_ONLY)
        if name not in groups:
            flat[name] = parameter
            continue
        for member, annotation in groups[name].members.items():
            default = parameter.empty if annotation is options.ModelFile else None
            flat[member] = parameter.replace(name=member, annotation=annotation, default=default)

    takes_model = any(parameter.annotation is options.ModelFile for parameter in flat.values())
    if takes_model and "allow_user_code" not in flat:  # Any MODEL may be a Keras file with code.
        kind, annotation = inspect.Parameter.KEYWORD_ONLY, options.AllowUserCode
        consent = inspect.Parameter("allow_user_code", kind, default=False, annotation=annotation)
        flat[consent.name] = consent

    @functools.wraps(command)
    def run(**values: Any) -> None:
        if takes_model:
            _admit(values["model"], bool(values["allow_user_code"]))
        for name, group in groups.items():
            given = {key: values[key] for key in group.members if values[key] is not None}
            values[name] = group.build(**given)
        command(**{name: values[name] for name in own})

    run.__signature__ = inspect.Signature([*flat.values()])  # type: ignore[attr-defined]
    run.__annotations__ = {name: parameter.annotation for name, parameter in flat.items()}
    return run
