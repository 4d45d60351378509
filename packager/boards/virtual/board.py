"""The virtual board of a working folder. Between commands it is only the files under `.bento/`."""

import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from packager.base.errors import InputError, PackError
from packager.base.interaction import Interaction
from packager.base.locks import in_turn, shared_lock_file
from packager.base.output_folder import replace_file
from packager.boards.board import Board, Firmware
from packager.boards.explain import explain_build
from packager.boards.repl import Repl
from packager.boards.serial_repl import open_repl
from packager.boards.virtual import trust
from packager.boards.virtual.bench.bench import Bench
from packager.boards.virtual.cm55 import is_for_cortex_m
from packager.boards.virtual.engine import Engine
from packager.boards.virtual.micropython import obtain_micropython
from packager.boards.virtual.power import start_engine, start_python
from packager.boards.virtual.presence import Presence, is_held
from packager.boards.virtual.stand_ins import StandIns, empty_slots
from packager.boards.virtual.tree import (
    IMAGE,
    build_tree,
    create_tree,
    refresh_library,
    scratch_tree,
)
from packager.native.qemu import default_cpu
from packager.native.toolchain import CORTEX_M55, HOST, BuildError, find_compiler
from packager.recordings.recording import Recording

FOLDER = ".bento"
CHECK_SPEED = 10.0  # A board that lives for one command need not wait for real time.


class VirtualBoard(Board):
    name = "the virtual board"

    def __init__(self, *, allow_user_code: bool = False, int8_only: bool = False) -> None:
        """With `int8_only`, it takes every staged model's input for int8, as a kit may."""
        self.folder = Path.cwd() / FOLDER
        self.tree = self.folder / "firmware"
        self.files = self.folder / "files"
        self.flash_file = self.folder / "flash.bin"
        self.recording: Recording | None = None
        self._int8_only = int8_only
        self.sim = Presence(self.folder)
        self._lock_file = shared_lock_file(str(self.folder.resolve()))
        self._allow_user_code = allow_user_code
        self._is_claimed = False
        self._native = False
        self._runs_on = ""

    @property
    def label(self) -> str:
        return self.name + self._runs_on

    @contextmanager
    def claimed(self, interaction: Interaction) -> Iterator[None]:
        if self._is_claimed:
            yield
            return
        with in_turn(self._lock_file, self.name, interaction):
            if not self._allow_user_code:
                trust.refuse_strangers(self.folder)
            self._make_folder()
            trust.begin_use(self.folder)
            self._is_claimed = True
            try:
                yield
            finally:
                self._is_claimed = False
                if not self.sim.is_alive():
                    trust.end_use(self.folder)

    def is_unclaimed(self) -> bool:
        return not is_held(self._lock_file)

    def prepare_tree(self) -> None:
        if self.tree.exists():
            refresh_library(self.tree)
        else:
            create_tree(self.tree)

    def build(self, tree: Path, interaction: Interaction) -> Firmware:
        compiler = find_compiler(default_cpu())
        log = self.folder / "build.log"
        log.unlink(missing_ok=True)
        with interaction.step(f"Building the virtual board's firmware with {compiler.name}"):
            try:
                return Firmware(tree, build_tree(tree, compiler), native=compiler.cpu == HOST)
            except BuildError as error:
                log.write_text(error.output, encoding="utf-8")
                raise explain_build(error.output, log) from None

    def flash(self, firmware: Firmware, interaction: Interaction) -> bool:
        replace_file(self.flash_file, firmware.elf.read_bytes())
        return True

    def image(self, interaction: Interaction) -> bytes:
        """What is in flash. A new board comes with the built-in rows alone."""
        with self.claimed(interaction):
            if not self.flash_file.exists():
                with scratch_tree() as factory:
                    self.flash(self.build(factory, interaction), interaction)
            return self.flash_file.read_bytes()

    @contextmanager
    def connect(self, interaction: Interaction) -> Iterator[Repl]:
        """Reaches the board that `sim` keeps running, or else turns it on for a while."""
        with self.claimed(interaction):
            image = self.image(interaction)
            if port := self.sim.port_once_running(self.flash_stamp()):
                self.describe(image, has_micropython=True)
                with open_repl(port, virtual=True) as repl:
                    yield repl
                return
            micropython = obtain_micropython(interaction)
            self.describe(image, has_micropython=micropython is not None)
            with (
                self.start_engine(image, self.recording, interaction) as engine,
                engine.sensing(CHECK_SPEED),
                start_python(engine, micropython, self.files) as repl,
            ):
                yield repl

    def start_engine(
        self, image: bytes, senses: Bench | Recording | None, interaction: Interaction
    ) -> AbstractContextManager[Engine]:
        cpu = CORTEX_M55 if is_for_cortex_m(image) else HOST
        stand_ins = StandIns(empty_slots(self.tree), cpu, interaction)
        return start_engine(image, senses, stand_ins, self._int8_only)

    def image_for_this_computer(self, interaction: Interaction) -> bytes | None:
        """What is in flash, built again to run without QEMU. None if its sources have changed."""
        with self.claimed(interaction), TemporaryDirectory() as folder:
            copy = Path(folder, "firmware")
            if not self.tree.exists():
                create_tree(copy)
            elif self._is_tree_flashed():
                shutil.copytree(self.tree, copy)
            else:
                return None
            with suppress(PackError):  # An imported model may be Arm code.
                return build_tree(copy, find_compiler(HOST)).read_bytes()
            return None

    def _is_tree_flashed(self) -> bool:
        built, flashed_at = self.tree / IMAGE, self.flash_file.stat().st_mtime_ns
        files = filter(Path.is_file, self.tree.rglob("*"))
        return (
            built.exists()
            and built.read_bytes() == self.flash_file.read_bytes()
            and all(file.stat().st_mtime_ns <= flashed_at for file in files)
        )

    def describe(self, image: bytes, *, has_micropython: bool) -> None:
        self._native = not is_for_cortex_m(image)
        core = "built for this computer, as there is no QEMU" if self._native else None
        python = "MicroPython" if has_micropython else "CPython, as there is no MicroPython"
        self._runs_on = f" ({core or 'Cortex-M55 on QEMU'}; {python})"

    def not_checked(self) -> list[str]:
        helium = ["the Helium code: only the portable code runs without QEMU"] * self._native
        return [*helium, "a real kit, its sensors and its timing"]

    @contextmanager
    def kept_running(self, interaction: Interaction) -> Iterator[None]:
        """Marks the board as `sim`'s, without keeping other commands from using it."""
        with self.claimed(interaction):
            self.image(interaction)
            self.sim.begin()
        try:
            yield
        finally:
            with in_turn(self._lock_file, self.name, interaction):
                self.sim.end()
                trust.end_use(self.folder)

    def flash_stamp(self) -> str:
        """Changes with every flash."""
        status = self.flash_file.stat()
        return f"{status.st_ino}-{status.st_mtime_ns}"

    def _make_folder(self) -> None:
        try:
            self.files.mkdir(parents=True, exist_ok=True)
            if not (ignore := self.folder / ".gitignore").exists():
                ignore.write_text("*\n")
        except OSError as error:
            raise InputError(
                f"The virtual board cannot be kept in {self.folder}: {error.strerror}.",
                "Run the command in a folder that you can write to.",
            ) from None
