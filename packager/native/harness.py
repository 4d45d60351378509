"""What the programs that `verify` and `profile` build around generated C have in common."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from packager.boards.virtual.tree import STUBS

PLATFORM = STUBS / "lib/cm55_core/platform_qemu.c"  # Start-up code and semihosting.

# By exit status. The drivers give the first two, and the platform the others.
INIT_FAILED = 3
STOP_CAUSES = {
    INIT_FAILED: "its init failed",
    4: "a call gave an error",
    98: "it overflowed its stack",
    99: "the Cortex-M55 faulted",
}


@contextmanager
def source_folder(files: Mapping[str, str | bytes]) -> Iterator[Path]:
    with TemporaryDirectory(prefix="bento-pack-") as name:
        for file, data in files.items():
            Path(name, file).write_bytes(data.encode() if isinstance(data, str) else data)
        yield Path(name)
