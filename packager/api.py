"""The commands `compile`, `pack` and `add-model`, for scripts and notebooks.

Nothing is printed and nothing is asked. A failure raises `PackError` or `CompileError`, with the
command's own message.
"""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from helia_aot import compiler
from helia_aot.registry import Customizer
from packager.base.errors import InputError
from packager.base.interaction import SILENT
from packager.base.output_folder import write_folder
from packager.card.draft import COMMAND_LINE, Draft
from packager.card.files import check_card
from packager.card.model_file import admit, keras_file
from packager.engine.contract import Pack, PackOptions
from packager.native.toolchain import CORTEX_M55
from packager.outputs.module import make_module
from packager.outputs.pack import make_pack

if TYPE_CHECKING:
    from packager.boards.deploy import Report

AnyPath = str | os.PathLike[str]


class KerasModel(Protocol):
    name: str

    def predict(self, x: Any) -> Any: ...


AnyModel = AnyPath | KerasModel


@dataclass(frozen=True)
class Added:
    """What `add_model` did. With several kits, `models` and `result` are the first one's."""

    name: str
    route: str
    tree: Path  # For a board that is no kit, the folder on it.
    assumptions: tuple[str, ...]  # Guesses, which only the virtual board accepts.
    result: dict[str, Any] | None  # `edge_ai.result()`. None if no board was checked.
    models: list[dict[str, Any]] = field(repr=False)  # `edge_ai.models()`.
    diff: str = field(repr=False)
    reports: tuple["Report", ...] = field(repr=False)  # One for each board, failed ones included.


def compile(
    model: AnyModel,
    output: AnyPath | None = None,
    *,
    prefix: str | None = None,
    cpu: str = CORTEX_M55,
    npu: bool = False,
    config: AnyPath | None = None,
    customizers: Iterable[Customizer] = (),
    window: int | None = None,
    input_shape: str | Sequence[int] | None = None,
    allow_user_code: bool = False,
) -> compiler.CompiledModule:
    """Compiles a .tflite to C. The result's `files` are written to the folder `output`, if any."""
    sizes = check_card({"window": window, "input_shape": input_shape}, COMMAND_LINE)
    source = _model_file(model, allow_user_code)
    module = make_module(source, prefix, _cpu(cpu), _optional(config), customizers, npu, sizes)
    if output is not None:
        write_folder(Path(output).expanduser(), module.files)
    return module


def pack(
    model: AnyModel,
    output: AnyPath | None = None,
    *,
    cpu: str = CORTEX_M55,
    npu: bool = False,
    original: AnyPath | None = None,
    config: AnyPath | None = None,
    yes: bool = False,
    allow_user_code: bool = False,
    **card: object,
) -> Pack:
    """Wraps a .tflite, a Ready Model or a Studio export in the engine's contract.

    Other keywords are keys of the model card, and override it: `labels=["idle", "wave"]`.
    """
    options = PackOptions(_cpu(cpu), npu, _optional(config), _optional(original), yes=yes)
    made = make_pack(_draft(_model_file(model, allow_user_code), card), options)
    if output is not None:
        write_folder(Path(output).expanduser(), made.files)
    return made


def add_model(
    model: AnyModel,
    *,
    data: AnyPath | None = None,
    npu: bool = False,
    original: AnyPath | None = None,
    config: AnyPath | None = None,
    **keywords: Any,
) -> Added:
    """Packs, installs, builds, flashes and checks. Flashing a kit needs `yes=True`.

    Other keywords are the command's options, as `packager.commands.add_model.Choices` names them,
    or keys of the model card, as for `pack`.
    """
    from packager.commands.add_model import Choices, add, prepare  # The boards are slow to import.
    from packager.commands.any_board import add_module, board_that_is_no_kit

    chosen = {f.name: keywords.pop(f.name) for f in fields(Choices) if f.name in keywords}
    chosen["sdk"] = Path(chosen["sdk"]) if chosen.get("sdk") else None
    options = PackOptions(npu=npu, config=_optional(config), original=_optional(original))
    choices = Choices(**chosen)
    draft = _draft(_model_file(model, choices.allow_user_code), keywords)
    with board_that_is_no_kit(choices, works_offline=True) as board:
        if board:
            added = add_module(board, draft, options, choices, _optional(data))
            name, folder = added.placement.module.blueprint.name, Path(added.placement.path).parent
            return _added(name, "mpy", folder, (added.checked.report,) if added.checked else ())
    job = prepare(draft, options, choices, _optional(data))
    outcome = add(job)
    installed = _added(job.pack.name, outcome.plan.record.route, outcome.tree, outcome.reports)
    return replace(installed, assumptions=job.pack.assumptions, diff=outcome.plan.diff)


def _added(name: str, route: str, tree: Path, reports: tuple["Report", ...]) -> Added:
    result, models = (reports[0].result, reports[0].models) if reports else (None, [])
    return Added(name, route, tree, (), result, models, "", reports)


def _model_file(model: AnyModel, allow_user_code: bool) -> Path:
    if isinstance(model, str | os.PathLike):
        admit(path := _existing(model), allow_user_code, SILENT)
        return path
    if not any(kind.__module__.startswith("keras.") for kind in type(model).__mro__):
        raise InputError(
            f"the model is a {type(model).__name__}", "Give a Keras 3 model, or a file's path."
        )
    return keras_file.saved_as_tflite(model)


def _existing(path: AnyPath) -> Path:
    if not (found := Path(path).expanduser()).is_file():
        raise InputError(f"there is no file {found}", "Check the path.")
    return found


def _optional(path: AnyPath | None) -> Path | None:
    return None if path is None else _existing(path)


def _cpu(name: str) -> compiler.Cpu:
    if name not in [*compiler.Cpu]:
        raise InputError(f"there is no cpu {name!r}", f"Choose from: {', '.join(compiler.Cpu)}")
    return compiler.Cpu(name)


def _draft(model: Path, card: dict[str, object]) -> Draft:
    flags = {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in card.items()}
    return Draft(model, check_card(flags, COMMAND_LINE))
