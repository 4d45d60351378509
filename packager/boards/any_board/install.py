"""Puts a module on a board, or takes it off. A file that we did not write is never touched."""

from contextlib import ExitStack
from dataclasses import dataclass

from packager.base.errors import InputError, PackError
from packager.boards.any_board import romfs
from packager.boards.any_board.check import list_modules, module_called
from packager.boards.any_board.romfs import Romfs, find_romfs
from packager.boards.any_board.session import Session
from packager.card.names import c_name
from packager.outputs.micropython.architectures import USE_C_MODULE
from packager.outputs.micropython.native_module import NativeModule
from packager.outputs.micropython.seal import digest_of, edge_ai_file

_EDGE_AI_HEAP = 4500  # edge_ai.py, once imported, on a 32-bit board.
_OTHER_NAME = "Rename or delete it, or give the model another name with --name."


@dataclass(frozen=True)
class Placement:
    """Where a module is to go. Nothing has been changed yet."""

    module: NativeModule
    path: str
    rom: Romfs | None  # Set if `path` is in it.
    heap_needed: int
    heap_free: int
    copies: dict[str, str]  # The hashes of the earlier files of this name, by path.
    edge_ai_path: str | None  # None if the board's is up to date.

    @property
    def is_there(self) -> bool:
        return self.copies.get(self.path) == digest_of(self.module.data)


def require_free_names(session: Session, name: str, title: str) -> None:
    """Scripts find a model by its title, so no two may share one."""
    if session.call("is_built_in", name):
        raise InputError(
            f"The firmware of {session.name} has a module of its own called {name}.",
            "Give the model another name with --name.",
        )
    session.our_copies(name, _OTHER_NAME)
    for module, row in list_modules(session).items():
        if row["name"] == title and module != name:
            raise InputError(
                f'{session.name} has a model titled "{title}" already: {module}.',
                "Give this one another with --title, or remove that one.",
            )


def place(session: Session, module: NativeModule, use_romfs: bool | None, yes: bool) -> Placement:
    """With `use_romfs` None, the user is asked. `yes` agrees only if the heap is too small."""
    name = module.blueprint.name
    folder = session.call("os.getcwd").rstrip("/")  # An import looks there first.
    file = f"{name}.mpy"
    rom = find_romfs(session)
    copies = session.our_copies(name, _OTHER_NAME)
    edge_ai = session.our_copies("edge_ai", "Rename or delete it: models need ours.")
    obstacle = rom.obstacle(file, module.data) if rom else "it has no ROMFS partition"
    if use_romfs and obstacle:
        raise InputError(f"--romfs cannot be used on {session.name}: {obstacle}.", "Leave it out.")
    if use_romfs is None and not obstacle:
        was_agreed = f"{romfs.FOLDER}/{file}" in copies
        use_romfs = was_agreed or _agrees_to_romfs(session, module, yes)
    blocks = _heap_blocks(module, bool(use_romfs))
    free, fits = session.heap(blocks)
    if not fits:
        raise _too_little_heap(session, module, blocks, free, bool(use_romfs), obstacle)
    is_current = next(iter(edge_ai.values()), None) == digest_of(edge_ai_file())
    return Placement(
        module,
        f"{romfs.FOLDER if use_romfs else folder}/{file}",
        rom if use_romfs else None,
        sum(blocks),
        free,
        copies,
        None if is_current else f"{folder}/edge_ai.py",
    )


def install(session: Session, placement: Placement) -> None:
    """Outside ROMFS, nothing is replaced until the model has passed its test on the board."""
    module, path = placement.module, placement.path
    name = module.blueprint.name
    with session.interaction.step(f"Copying {name}.mpy to {session.name}"):
        if placement.rom and not placement.is_there:
            placement.rom.store(f"{name}.mpy", module.data)
        with ExitStack() as trials:
            if placement.edge_ai_path:
                trials.enter_context(session.replacing(placement.edge_ai_path, edge_ai_file()))
            if not (placement.rom or placement.is_there):
                trials.enter_context(session.replacing(path, module.data))
        for stale in placement.copies.keys() - {path}:
            if not _is_in_rom(stale):  # A copy in ROMFS is hidden by the new one.
                session.call("os.remove", stale)


def uninstall(session: Session, name: str, dry_run: bool) -> list[str]:
    """Gives the paths that go. edge_ai.py goes with the last model."""
    rom, models = find_romfs(session), list_modules(session)
    is_file_name = c_name(name) == name != "edge_ai" and session.importable(name)
    module = name if is_file_name else module_called(session, models, name)
    paths = [*session.our_copies(module, "If you mean to, delete it with `mpremote rm`.")]
    if any(map(_is_in_rom, paths)) and rom and (obstacle := rom.obstacle(f"{module}.mpy")):
        raise InputError(
            f"{module} cannot be removed from {session.name}: {obstacle}.",
            "Write the partition again without it, with `mpremote romfs deploy`.",
        )
    if [*models] == [module]:
        paths += [path for path in session.importable("edge_ai")[:1] if not _is_in_rom(path)]
    for path in () if dry_run else paths:
        if rom and _is_in_rom(path):
            rom.store(f"{module}.mpy", None)
        else:
            session.call("os.remove", path)
    return paths


def _is_in_rom(path: str) -> bool:
    return path.startswith(f"{romfs.FOLDER}/")


def _heap_blocks(module: NativeModule, in_romfs: bool) -> list[int]:
    return [_EDGE_AI_HEAP, *module.heap_blocks(weights_in_flash=in_romfs)]


def _agrees_to_romfs(session: Session, module: NativeModule, yes: bool) -> bool:
    if yes:
        _, fits = session.heap(_heap_blocks(module, in_romfs=False))
        return not fits
    return session.interaction.confirm(
        f"Keep the weights in the board's ROMFS? That saves {module.weights_bytes:,} bytes of "
        "heap. The partition is erased, and the models in it are written again."
    )


def _too_little_heap(
    session: Session,
    module: NativeModule,
    blocks: list[int],
    free: int,
    uses_romfs: bool,
    obstacle: str | None,
) -> PackError:
    parts = f"{module.code_bytes:,} of code, {module.arena_bytes:,} of working memory"
    parts += "" if uses_romfs else f", {module.weights_bytes:,} of weights"
    pieces = f", but not {max(blocks):,} in one piece" if free >= sum(blocks) else ""
    advice = f"Use a smaller model, or import less in boot.py. {USE_C_MODULE}"
    if not uses_romfs and not obstacle:
        advice = f"Add --romfs to keep the weights in flash. {advice}"
    return PackError(
        f"{module.blueprint.name} needs {sum(blocks):,} bytes of heap ({parts}), and "
        f"{session.name} has {free:,} free{pieces}. Nothing was copied.",
        advice,
    )
