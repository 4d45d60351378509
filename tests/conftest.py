import os
import shutil

import pytest
from hypothesis import HealthCheck, settings

# As the command line does, before NumPy is imported: further threads of BLAS would only spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

NEEDS = {
    "arm_gcc": ["arm-none-eabi-gcc"],
    "qemu": ["arm-none-eabi-gcc", "qemu-system-arm"],
    "riscv": ["riscv64-unknown-elf-gcc", "qemu-system-riscv32"],
    "clang": ["clang"],
    "chromium": ["chromium"],
}
INSTALL_HINT = "install the packages that .ci/run lists"

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[*HealthCheck]
)
settings.load_profile("seeded")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: left to `make test-slow`")
    for marker, programs in NEEDS.items():
        config.addinivalue_line("markers", f"{marker}: needs {' and '.join(programs)}")


def pytest_runtest_setup(item):
    for marker in item.iter_markers():
        for program in NEEDS.get(marker.name, ()):
            if not shutil.which(program):
                pytest.skip(f"{program} is missing. On Debian: {INSTALL_HINT}")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("BENTO_TESTS_NO_SKIPS"):
        report.outcome = "failed"
    return report
