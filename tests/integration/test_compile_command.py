import shutil
import subprocess
import sys

import pytest

import packager
from helia_aot.compiler import Cpu
from packager.native import toolchain
from packager.native.build import building
from tests.support.cli import EXAMPLES, MODELS, ROOT, bento_pack

FALL = EXAMPLES / "fall.tflite"
STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]


def test_the_same_input_gives_the_same_bytes(tmp_path):
    """Whatever the hash seed, and whatever this process has compiled before."""
    model = MODELS / "imu_attention_int8.tflite"
    packager.compile(FALL)
    files = packager.compile(model).files
    done = bento_pack("compile", model, "-o", tmp_path, env={"PYTHONHASHSEED": "1"})
    assert done.returncode == 0, done.stderr
    assert {name: (tmp_path / name).read_text() for name in files} == files


@pytest.mark.arm_gcc
@pytest.mark.parametrize("cpu", Cpu)
def test_each_cpu_s_module_builds_for_it(cpu):
    files = packager.compile(MODELS / "imu_mlp_norm_int8_fio.tflite", prefix="m", cpu=cpu).files
    assert ("m_helium.S" in files) == (cpu is Cpu.CORTEX_M55)
    with building(files, toolchain.find_compiler(cpu), STRICT) as build:
        assert cpu == "host" or build.link_alone(["m_model_run"]).is_linked


@pytest.mark.arm_gcc
@pytest.mark.parametrize("prefix", ["int", "model", "FALL", "r0"])
def test_any_c_name_is_a_prefix(prefix):
    files = packager.compile(FALL, prefix=prefix).files
    with building(files, toolchain.arm_gcc(), STRICT) as build:
        linked = {symbol.name for symbol in build.link_alone([f"{prefix}_model_run"]).symbols}
    assert {f"{prefix}_arena", f"{prefix}_weights"} <= linked


@pytest.mark.parametrize("prefix", ["", "../up", "2fast"])
def test_other_prefixes_are_refused(tmp_path, prefix):
    refused = bento_pack("compile", FALL, "-o", tmp_path / "c", "--prefix", prefix)
    assert refused.returncode == 2 and f"{prefix!r} is no C name" in refused.stderr
    assert not [*tmp_path.iterdir()]


@pytest.mark.arm_gcc
@pytest.mark.skipif(not shutil.which("cmake"), reason="cmake is missing: apt-get install cmake")
def test_the_cmake_file_builds_the_helium_kernels(tmp_path):
    source, build = tmp_path / "ล้ม c", tmp_path / "build"
    packager.compile(FALL, source)
    packager.compile(FALL, source, prefix="second")
    compiler, *flags = toolchain.arm_gcc().command
    settings = {
        "SYSTEM_NAME": "Generic",
        "TRY_COMPILE_TARGET_TYPE": "STATIC_LIBRARY",
        "C_COMPILER": compiler,
        "C_FLAGS": " ".join(flags),
    }
    definitions = [f"-DCMAKE_{name}={value}" for name, value in settings.items()]
    subprocess.run(["cmake", "-S", source, "-B", build, *definitions], check=True)
    subprocess.run(["cmake", "--build", build], check=True)
    assert {path.name for path in build.glob("*.a")} == {"libfall_model.a", "libsecond_model.a"}
    listing = [toolchain.find_binutil("objdump"), "-dmarmv8.1-m.main", build / "libfall_model.a"]
    assert "vmlav" in subprocess.check_output(listing, text=True)


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "packager", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "pydantic", "jinja2", "rich", "tflite", "yaml", "serial"}
