"""Real kits: finding them by USB id, flashing them, and the power cycle that follows."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from serial.tools import list_ports

from packager.base.errors import InputError, PackError
from packager.base.interaction import Interaction
from packager.base.locks import in_turn, shared_lock_file
from packager.boards import sdk_make
from packager.boards.board import Board, Firmware
from packager.boards.repl import Repl
from packager.boards.serial_repl import open_repl, why_port_will_not_open

KITPROG3_USB_ID = (0x04B4, 0xF155)

RETURN_SECONDS = 120.0  # For a person to unplug a kit and plug it back in.
UNATTENDED_SECONDS = 3.0  # With no terminal, nobody may be there to do so.
POLL_SECONDS = 0.1
SETTLE_SECONDS = 1.0  # A new port exists a moment before its permissions are set.


class Kit(Board):
    def __init__(self, port: str, serial: str | None = None) -> None:
        self.port = port
        self.serial = serial
        self.needs_power_cycle = False
        self.name = f"kit {serial}" if serial else f"the board on {port}"

    def flash(self, firmware: Firmware, interaction: Interaction) -> bool:
        self.require_own_probe()
        try:
            with interaction.step(f"Flashing {self.name}"):
                verified = sdk_make.program(firmware.tree, self.serial, interaction)
        except KeyboardInterrupt:
            interaction.note(f"Flashing was cut short: flash {self.name} again before you use it.")
            raise
        self.needs_power_cycle = True
        # With no serial number, nothing shows that the probe and the port are of one board.
        return verified and self.serial is not None

    @contextmanager
    def connect(self, interaction: Interaction) -> Iterator[Repl]:
        with self.claimed(interaction):
            if self.serial and not self.find_port():
                raise PackError(
                    f"The port of {self.name} is gone.",
                    "Plug the kit back in, and run `bento-pack check NAME`.",
                )
            with open_repl(self.port) as repl:
                yield repl

    def claimed(self, interaction: Interaction) -> AbstractContextManager[None]:
        return in_turn(shared_lock_file(self.serial or self.port), self.name, interaction)

    def not_checked(self) -> list[str]:
        if self.needs_power_cycle:
            return ["a cold start: the screen stays dark until you unplug the kit for ten seconds"]
        return []

    def require_own_probe(self) -> None:
        """With no serial number, the flasher takes whichever probe it finds first."""
        if not self.serial and any(other.port != self.port for other in find_kits()):
            raise InputError(
                f"{self.port} has no KitProg3 serial number, so another kit might be flashed.",
                "Give a port that `bento-pack doctor` lists, or unplug the other kits.",
            )

    def find_port(self) -> bool:
        """A kit may come back under another port's name, or under one that was another kit's."""
        if not self.serial:
            return os.path.exists(self.port) or any(
                port.device == self.port for port in list_ports.comports()
            )
        found = [kit.port for kit in find_kits() if kit.serial == self.serial]
        self.port = found[0] if found else self.port
        return bool(found)


def find_kits() -> list[Kit]:
    ports = [port for port in list_ports.comports() if (port.vid, port.pid) == KITPROG3_USB_ID]
    return [Kit(port.device, port.serial_number) for port in sorted(ports)]


def choose_kits(port: str | None, every: bool, interaction: Interaction) -> list[Kit]:
    """`port` may also be a probe's serial number. One of several is never picked silently."""
    if port and every:
        raise InputError("--port and --all exclude each other.", "Give one of them.")
    kits = find_kits()
    if port:
        named = [kit for kit in kits if port == kit.serial or _device(port) == _device(kit.port)]
        return named[:1] or [Kit(port)]
    if not kits:
        raise PackError(
            "No kit is plugged in: no serial port has KitProg3's USB id, 04b4:f155.",
            "Plug a data cable into the KitProg3 socket, or name the port with --port. "
            "With no kit, `--port virtual` uses the virtual board.",
        )
    if every or len(kits) == 1:
        return kits
    bench = ", ".join(f"{kit.port} ({kit.serial})" for kit in kits)
    if not interaction.can_ask:
        raise InputError(f"{len(kits)} kits are plugged in: {bench}.", "Add --port or --all.")
    interaction.note(f"{len(kits)} kits are plugged in: {bench}.")
    chosen = interaction.ask("Which one?", choices=[kit.port for kit in kits])
    return [kit for kit in kits if kit.port == chosen]


def confirm_flashing(kits: Sequence[Kit], yes: bool, interaction: Interaction) -> None:
    if len(kits) == 1:  # Better now than after a long build. On a bench, the other kits go on.
        if error := why_port_will_not_open(kits[0].port):
            raise error
        kits[0].require_own_probe()
    loss = (
        f"Flashing replaces the firmware of {', '.join(kit.name for kit in kits)} with this "
        "tree's. Whatever only the present firmware has is lost: a newer release, its Store "
        "models and staged models. Copy off any files that you need first."
    )
    if not yes and not interaction.can_ask:
        raise InputError(loss, "Add --yes to go ahead. `add-model --no-flash` only builds.")
    interaction.note(loss)
    if not yes and not interaction.confirm("Replace the firmware?"):
        raise PackError("Nothing was changed.")


def guide_power_cycle(kits: Sequence[Kit], interaction: Interaction) -> None:
    """Returns when each kit's port has gone and come back, or when it is no use waiting."""
    if not kits:
        return
    which = "the kit" if len(kits) == 1 else "each kit"
    interaction.note(f"Now unplug {which}, count to ten, and plug it back in.")
    patience = RETURN_SECONDS if interaction.can_ask else UNATTENDED_SECONDS
    deadline = time.monotonic() + patience
    unplugged: set[Kit] = set()
    with interaction.step("Waiting for the power cycle"):
        while time.monotonic() < deadline and any(kit.needs_power_cycle for kit in kits):
            for kit in kits:
                present = kit.find_port()
                if not present and kit not in unplugged:
                    unplugged.add(kit)
                    deadline = time.monotonic() + RETURN_SECONDS
                    interaction.progress(f"{kit.name} is unplugged; count to ten")
                elif present and kit in unplugged:
                    unplugged.remove(kit)
                    kit.needs_power_cycle = False
                    deadline = time.monotonic() + (RETURN_SECONDS if unplugged else patience)
                    interaction.progress(f"{kit.name} is back")
            time.sleep(POLL_SECONDS)
        time.sleep(SETTLE_SECONDS)


def _device(port: str) -> str:
    """One spelling for a port: macOS has tty.* and cu.*, and Linux has links by id."""
    return os.path.realpath(port).replace("/dev/tty.", "/dev/cu.").casefold()
