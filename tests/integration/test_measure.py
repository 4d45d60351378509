import json
import shutil
import subprocess

import pytest
from typer.testing import CliRunner

import packager
from helia_aot.compiler import Cpu
from packager.cli import build_app
from packager.commands.measure.benchmark import benchmark
from packager.commands.measure.inspection import inspect
from packager.commands.measure.meter import open_meter
from packager.commands.measure.profile import profile
from packager.native import toolchain
from packager.native.build import building
from tests.support.cli import EXAMPLES, MODELS, bento_pack
from tests.support.packs import draft_of, write_classifier

FALL = EXAMPLES / "fall.tflite"


@pytest.mark.arm_gcc
def test_inspect_gives_the_linker_s_figures(tmp_path):
    report = json.loads(bento_pack("inspect", FALL, "--json").stdout)
    module = packager.compile(FALL, tmp_path)
    compiler = toolchain.arm_gcc()
    roots = [f"-Wl,-u,fall_model_{name}" for name in ("init", "input", "output")]
    flags = [*compiler.compile_flags, "-efall_model_run", *roots]
    image = compiler.link(sorted(tmp_path.glob("*.[cS]")), tmp_path / "a.elf", flags)
    sizes = subprocess.check_output([toolchain.find_binutil("size"), image], text=True)
    text, data, bss = map(int, sizes.split()[6:9])
    # The toolchain's own script differs from ours in its padding between sections.
    assert report["flash_bytes"] == pytest.approx(text + data, abs=16)
    assert report["ram_bytes"] == module.ram_bytes == pytest.approx(data + bss, abs=16)
    assert report["weights_bytes"] == module.weights_bytes
    assert report["code_bytes"] > sum(kernel["size"] for kernel in report["kernels"]) > 0
    assert report["board"]["weights_section"] == pytest.approx(
        packager.pack(FALL).weights_bytes, abs=32
    )
    assert report["macs"] == 100 * 5 * 6 * 16 + 50 * 3 * 16 * 16 + 16 * 16 + 16 * 2
    (arena,) = report["arenas"]
    assert len(arena["in_use"]) == len(report["layers"]) and max(arena["in_use"]) <= arena["size"]
    assert report["obstacles"] == []


def test_inspect_explains_reuse_and_writes_nothing(tmp_path):
    model = shutil.copy(MODELS / "imu_course_int8.tflite", tmp_path / "[b]ท่า 1.tflite")
    done = bento_pack("inspect", model, "--hop", 7, "--config", EXAMPLES / "fall_rules.yaml")
    for words in "does not divide the hop. A hop of", "ASSUMED", "peak", "Bank dtcm", "of 8,192":
        assert words in done.stdout, done.stderr
    assert [*tmp_path.iterdir()] == [model]


def test_inspect_points_a_model_that_is_no_classifier_to_compile():
    found = inspect(draft_of(MODELS / "imu_autoencoder_int8_fio.tflite"))
    assert found.pack is None and "bento-pack compile" in found.obstacles[0]
    assert found.placement.weights_section == found.footprint.weights + found.footprint.ram


def test_inspect_says_when_a_model_will_not_fit(tmp_path):
    found = inspect(
        draft_of(write_classifier(tmp_path / "big.tflite", shape=(1, 3400, 6), classes=8))
    )
    assert "bytes more than .ml_weights has free" in found.obstacles[0]


def test_inspect_reports_what_cannot_be_compiled(tmp_path):
    model = write_classifier(tmp_path / "m.tflite", head="Unheard")
    done = bento_pack("inspect", model, "--json")
    assert done.returncode == 2 and "Unheard" in json.loads(done.stdout)["obstacles"][0]


@pytest.mark.qemu
def test_counts_of_a_known_loop():
    """Each turn holds the memory pipe for two cycles twice, and its loop end is free."""
    module = {
        "m_model.h": "int m_model_init(void), m_model_run(void);",
        "loop.S": (MODELS.parent / "support/known_loop.S").read_text(),
    }
    with open_meter() as meter:

        def run(turns):
            with building(module, meter.compiler, [f"-DTURNS={turns}"]) as build:
                return meter.run(build, "run_model.c.j2", b"", prefix="m", inputs=[])

        short, long = run(100), run(200)
    assert long.total.instructions - short.total.instructions == 100 * 3
    assert long.total.cycles - short.total.cycles == 100 * 4
    assert short.records == [40]


@pytest.mark.qemu
@pytest.mark.parametrize("name", ["imu_course_int8", "imu_gru_f32"])
def test_the_layers_of_a_profile_add_up_to_an_unmarked_run(name):
    model = MODELS / f"{name}.tflite"
    found, (whole,) = profile(model), benchmark([model]).results
    assert all(spent.instructions for _, spent in found.layers)
    assert sum(spent.cycles for _, spent in found.layers) == pytest.approx(
        whole.counts["cycles"], rel=0.01
    )
    assert max(found.layers, key=lambda row: row[1].cycles)[0].macs


@pytest.mark.qemu
@pytest.mark.parametrize("cpu", ["cortex-m4", "cortex-m0plus"])
def test_the_small_cores_charge_a_loop_as_arm_s_manuals_do(cpu):
    """A load, a subtraction and a taken branch."""
    loop = """
        int m_model_init(void) { return 0; }
        __attribute__((naked)) int m_model_run(void) {
          __asm(".syntax unified\\n movs r0, #" TURNS "\\n"
                "1: ldr r1, [sp]\\n subs r0, #1\\n bne 1b\\n bx lr");
        }"""
    module = {"m_model.h": "int m_model_init(void), m_model_run(void);", "loop.c": loop}
    totals = []
    with open_meter(Cpu(cpu)) as meter:
        for turns in 100, 200:
            with building(module, meter.compiler, [f'-DTURNS="{turns}"']) as build:
                totals.append(meter.run(build, "run_model.c.j2", b"", prefix="m", inputs=[]).total)
    assert totals[1].cycles - totals[0].cycles == 100 * (2 + 1 + 2)


@pytest.mark.qemu
@pytest.mark.parametrize(
    ("cpu", "unit"),
    [
        ("cortex-m0plus", "cycles"),
        pytest.param("cortex-m33", "cycles", marks=pytest.mark.slow),
        pytest.param("rv32imc", "instructions", marks=[pytest.mark.riscv, pytest.mark.slow]),
        pytest.param("host", "nanoseconds", marks=pytest.mark.slow),
    ],
)
def test_the_measuring_commands_take_other_cores(cpu, unit):
    def report(command, *more):
        result = CliRunner().invoke(
            build_app(), [command, str(FALL), "--cpu", cpu, "--json", *more]
        )
        return json.loads(result.stdout)

    found, (whole,) = report("profile"), report("benchmark")["models"]
    assert all(layer[unit] for layer in found["layers"]) and whole["counts"][f"verdict_{unit}"]
    assert cpu == "host" or found[unit] == pytest.approx(whole["counts"][unit], rel=0.01)
    assert report("inspect")["flash_bytes"] == pytest.approx(whole["counts"]["flash"], abs=16)
    assert report("verify", "--data", str(EXAMPLES / "fall_sample.csv"))["passed"]


@pytest.mark.qemu
def test_profile_says_that_cycles_are_modelled():
    done = bento_pack("profile", FALL)
    assert "CONV_2D" in done.stdout and "Cycles are modelled" in done.stdout


@pytest.mark.qemu
def test_benchmark_fails_when_a_count_gets_worse(tmp_path):
    models, baseline = (
        [EXAMPLES / "keywords.tflite", MODELS / "imu_course_int8.tflite"],
        tmp_path / "b",
    )
    report = json.loads(bento_pack("benchmark", *models, "--update", baseline, "--json").stdout)
    audio, motion = report["models"]
    assert audio["counts"]["front_end_cycles"] > audio["counts"]["cycles"] and not audio["ratios"]
    assert motion["ratios"]["verdict_cycles"] > motion["ratios"]["cycles"] > 1

    stored = json.loads(baseline.read_text())
    stored["models"]["keywords"]["cycles"] -= 1
    baseline.write_text(json.dumps(stored))
    failed = bento_pack("benchmark", *models, "--check", baseline)
    (reason,) = [line for line in failed.stderr.splitlines() if line.startswith("  - ")]
    assert failed.returncode == 1 and "keywords: cycles rose" in reason
