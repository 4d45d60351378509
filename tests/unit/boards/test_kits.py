"""Building with make, flashing and checking kits, on a bench of stand-ins."""

import json
import shutil
import time
from contextlib import closing
from pathlib import Path

import pytest
import serial

from packager.base.errors import InputError, PackError
from packager.base.interaction import SILENT, Interaction
from packager.boards import kit
from packager.boards.check import Expected
from packager.boards.deploy import check_boards, flash_and_check
from packager.boards.explain import explain_build
from packager.boards.target import find_boards, find_target
from packager.boards.virtual.tree import build_tree
from packager.cli import build_app
from packager.cli.board_report import show_reports
from packager.commands.doctor import feed_test
from packager.commands.doctor.findings import State
from packager.native import toolchain
from tests.support.boards import add_level_model, miswire_the_gyroscope
from tests.support.fake_kits import Bench, Cable

pytestmark = pytest.mark.qemu

LEVEL = Expected("Level", ["flat", "tilted"], self_tested=True)
WRITES_NOTHING = "echo 'wrote 0 bytes from file app_combined.hex in 0.1s'; echo 'verified 0 bytes'"


class Person(Interaction):
    can_ask = True

    def __init__(self, agrees):
        self.agrees, self.heard = agrees, []

    def note(self, text):
        self.heard.append(text)

    progress = note

    def confirm(self, question):
        return self.agrees


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(kit, "SETTLE_SECONDS", 0)
    monkeypatch.setattr(kit, "UNATTENDED_SECONDS", 1)
    with closing(Bench(tmp_path, monkeypatch)) as bench:
        add_level_model(bench.sdk)
        yield bench


@pytest.fixture
def older(level_image):
    """Firmware that would pass every check of the row."""
    return level_image()


def ends(pid):
    for _ in range(100):
        try:
            if not Path(f"/proc/{pid}/cmdline").read_bytes():  # As that of a zombie is.
                return True
        except OSError:
            return True
        time.sleep(0.05)
    return False


def flash(bench, interaction=SILENT, **choice):
    target = find_target(bench.sdk)
    boards = target.boards(**{"yes": True, **choice}, interaction=interaction)
    return flash_and_check(boards, target.build(interaction), [LEVEL], interaction)


def test_a_kit_is_confirmed_built_flashed_power_cycled_and_checked(bench, level_image):
    bench.plug_in("A1", level_image(TITLE='"Other"'))
    person = Person(agrees=True)
    (report,) = flash(bench, person, yes=False)
    assert report.result["label"] == "flat"
    assert report.version_confirmed
    assert not any("cold start" in item for item in report.not_checked)
    heard = "\n".join(person.heard)
    assert heard.index("is lost") < heard.index("Compiling main.c") < heard.index("Now unplug")
    assert "Compiling main.c" in (bench.sdk / "build/bento-pack-build.log").read_text()


def test_nothing_is_flashed_without_consent(bench, older):
    bench.plug_in("A1", older)
    with pytest.raises(InputError, match="--yes"):
        flash(bench, yes=False)
    with pytest.raises(PackError, match="Nothing was changed"):
        flash(bench, Person(agrees=False), yes=False)
    assert (bench.folder / "A1.elf").read_bytes() == older.read_bytes()


def test_one_of_several_kits_is_never_picked_silently(bench, older):
    bench.plug_in("A1", older)
    bench.plug_in("B2", older)
    with pytest.raises(InputError, match=r"2 kits .*A1.*B2|2 kits .*B2.*A1"):
        find_boards(None)
    assert [board.serial for board in find_boards(None, bench.ports["B2"])] == ["B2"]
    assert [board.port for board in find_boards(None, "A1")] == [bench.ports["A1"]]


def test_a_kit_with_no_sdk_or_an_sdk_with_no_kit_is_not_the_virtual_board(bench, older):
    with pytest.raises(PackError, match="No kit is plugged in"):
        flash(bench)
    bench.plug_in("A1", older)
    with pytest.raises(InputError, match="no SDK was found"):
        find_target(None)
    assert find_target(None, "virtual").virtual


@pytest.mark.parametrize(
    ("flasher", "explanation"),
    [
        (WRITES_NOTHING, "wrote nothing"),
        ("true", "wrote nothing"),
        ("echo 'wrote 9 bytes'; echo 'Error: checksum mismatch'", "not what it wrote"),
        ("echo 'wrote 0 bytes'; echo '** Verified OK **'", "wrote nothing"),
        ("echo 'Warn : no flash bank found for address 0x60580000'; echo 'wrote 9 bytes'", "0x605"),
        (
            "echo 'verified 9 bytes'; echo 'diff 0 address 0x60580000. Was 0xff'",
            "not what it wrote",
        ),
        ("echo 'Error: unable to find a matching CMSIS-DAP device'; exit 1", "did not find"),
        ("echo 'Error: something new'; exit 1", "Flashing failed.\n  Error: something new"),
    ],
)
def test_a_bad_flash_does_not_pass_on_the_older_model(bench, older, flasher, explanation):
    bench.plug_in("A1", older, flasher=flasher)
    with pytest.raises(PackError, match=explanation):
        flash(bench)


def test_without_verification_the_version_is_not_confirmed(bench, older):
    bench.plug_in("A1", older, flasher="echo 'wrote 4096 bytes from file app_combined.hex'")
    (report,) = flash(bench)
    assert not report.version_confirmed
    assert "not confirmed" in report.not_checked[0]
    assert "cold start" in report.not_checked[-1]


def test_a_checksum_mismatch_that_the_byte_compare_clears_is_no_failure(bench, older):
    said = (
        "wrote 9 bytes",
        "Error: checksum mismatch - attempting binary compare",
        "verified 9 bytes",
    )
    bench.plug_in("A1", older, flasher="write" + "".join(f"; echo '{line}'" for line in said))
    assert flash(bench)[0].version_confirmed


def test_a_port_that_does_not_return(bench, older, monkeypatch):
    monkeypatch.setattr(kit, "RETURN_SECONDS", 0.5)
    bench.plug_in("A1", older, comes_back=False)
    with pytest.raises(PackError, match="port of kit A1 is gone"):
        flash(bench)


def test_one_bad_kit_does_not_stop_the_bench(bench, level_image, capsys):
    other = level_image(TITLE='"Other"')
    bench.plug_in("A1", other, flasher=WRITES_NOTHING)
    bench.plug_in("B2", other)
    bench.plug_in("C3", other)
    with pytest.raises(PackError, match="1 of 3 kits failed"):
        show_reports(flash(bench, every=True), as_json=False)
    rows = sorted(line.split()[:2] for line in capsys.readouterr().out.splitlines()[:3])
    assert rows == [["A1", "FAILED"], ["B2", "passed"], ["C3", "passed"]]
    reports = check_boards(find_boards(None, every=True), [LEVEL])
    assert {report.serial for report in reports if report.failure} == {"A1"}


def test_a_bench_is_staged_and_listed_and_a_busy_kit_fails_alone(bench, older, capsys):
    def command(*arguments):
        return build_app()([*map(str, arguments), "--all", "--json"], standalone_mode=False)

    def boards():
        return {board["serial"]: board for board in json.loads(capsys.readouterr().out)["boards"]}

    bench.plug_in("A1", older)
    bench.plug_in("B2", older)
    with serial.Serial(bench.ports["A1"], exclusive=True), pytest.raises(PackError, match="1 of 2"):
        command("stage", Path(__file__).parents[3] / "examples/fall.tflite")
    assert {name: board["passed"] for name, board in boards().items()} == {"A1": False, "B2": True}
    command("list")
    last_rows = {name: board["models"][-1]["name"] for name, board in boards().items()}
    assert last_rows == {"A1": "Level", "B2": "Fall Detection"}


@pytest.mark.parametrize(
    ("line", "environment"),
    [
        ("BENTO_VARIANT?=mtb-only", ""),
        ("BENTO_VARIANT := mtb-only \r", "mtb-mpy"),
        ("BENTO_VARIANT?=mtb-mpy", "mtb-only"),
    ],
)
def test_firmware_without_micropython_is_refused_before_it_is_built(
    bench, monkeypatch, line, environment
):
    (bench.sdk / "common.mk").write_text(f"# BENTO_VARIANT=mtb-mpy\n{line}\n")
    monkeypatch.setenv("BENTO_VARIANT", environment)
    with pytest.raises(InputError, match="take MicroPython off the kit"):
        flash(bench)
    assert not (bench.sdk / "build").exists()


def test_make_is_given_the_arm_gcc_that_is_not_on_the_path(bench, monkeypatch, tmp_path):
    tools, gcc = tmp_path / "bin", shutil.which("arm-none-eabi-gcc")
    home = tmp_path / "Infineon/Tools/mtb-gcc-arm-eabi/14.2.1/gcc/bin"
    for folder in tools, home:
        folder.mkdir(parents=True)
    for name in "make", "find", "mkdir", "printf":
        (tools / name).symlink_to(shutil.which(name))
    (home / "arm-none-eabi-gcc").symlink_to(gcc)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tools))
    assert find_target(bench.sdk).build().elf.is_file()


def test_a_busy_port_does_not_stop_the_bench(bench, older):
    bench.plug_in("A1", older, flasher="echo 'verified 4096 bytes'")
    bench.plug_in("B2", older)
    with serial.Serial(bench.ports["A1"], exclusive=True):
        reports = {report.serial: report for report in flash(bench, every=True)}
    assert "is busy" in reports["A1"].failure.problem
    assert reports["B2"].result


def test_a_port_of_no_known_probe_is_not_flashed_while_a_kit_is_plugged_in(bench, older):
    bench.plug_in("A1", older)
    with closing(Cable()) as other, pytest.raises(InputError, match="another kit might be flashed"):
        flash(bench, port=other.name)


def test_ctrl_c_ends_the_flasher_and_says_that_the_kit_is_half_written(bench, older):
    bench.plug_in("A1", older, flasher='echo $$ >"$kit.pid"; echo writing; exec sleep 60')

    class Impatient(Person):
        def progress(self, detail):
            if detail == "writing":
                raise KeyboardInterrupt

    person = Impatient(agrees=True)
    with pytest.raises(KeyboardInterrupt):
        flash(bench, person)
    assert "flash kit A1 again" in person.heard[-1]
    assert ends(int((bench.folder / "A1.pid").read_text()))


@pytest.mark.parametrize(
    ("on_init", "explanation"),
    [
        ("static const char b[3700000] = {1}; s_z = b[s_frames]", "flash wall"),
        (
            'static volatile char b[1400000] __attribute__((section(".ml_weights"))); b[0] = 1',
            "1.5 MB of heap",
        ),
        ("static volatile char b[300000]; b[0] = 1", "memory region DTCM"),
        ("int AIM_GONE_init(void); AIM_GONE_init()", "Nothing defines AIM_GONE_init"),
        ("int ethosu_wait(void); ethosu_wait()", r"vendor's library \(ethosu_wait\)"),
        ("} int main(void) {", "Two files define main"),
    ],
)
def test_linker_errors_are_explained_from_both_linkers(bench, on_init, explanation):
    add_level_model(bench.sdk, ON_INIT=on_init)
    with pytest.raises(PackError, match=explanation):
        find_target(bench.sdk).build()
    with pytest.raises(toolchain.BuildError) as caught:
        build_tree(bench.sdk, toolchain.zig(toolchain.CORTEX_M55))
    with pytest.raises(PackError, match=explanation):
        raise explain_build(caught.value.output, bench.sdk)


def test_missing_modustoolbox_is_explained(bench, monkeypatch, tmp_path):
    monkeypatch.setenv("CY_TOOLS_PATHS", str(tmp_path))
    with pytest.raises(PackError, match="ModusToolbox was not found"):
        find_target(bench.sdk).build()


def test_the_feed_test_on_a_kit_leaves_the_tree_as_it_was(bench, older, monkeypatch):
    miswire_the_gyroscope(monkeypatch)
    bench.plug_in("A1", older, recording=feed_test.handling())
    before = (bench.sdk / "proj_cm55/main.c").read_bytes()
    findings = feed_test.examine_feed(find_target(bench.sdk), yes=True)
    assert [f.subject for f in findings if f.state is not State.OK] == ["gx", "gy"]
    assert (bench.sdk / "proj_cm55/main.c").read_bytes() == before
    assert not [*bench.sdk.glob("proj_cm55/modules/**/*probe*")]
