"""The virtual board's firmware tree, and its build, which needs neither make nor ModusToolbox."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from firmware_stubs import STUBS
from packager.base.errors import PackError
from packager.base.output_folder import replace_file
from packager.engine.contract import KIT_STACK_BYTES
from packager.native.build import RESET, linker_script
from packager.native.qemu import QEMU_HINT
from packager.native.toolchain import HOST, RUNTIME, Compiler
from packager.sdk.makefile import ai_models, ignored_paths
from packager.sdk.tree import CM55, MAKEFILE, MODELS

BUILD = f"{CM55}/build"
IMAGE = f"{BUILD}/KIT_PSE84_AI/Release/proj_cm55.elf"
LINKER_SCRIPT = "bsps/TARGET_KIT_PSE84_AI/pse84_ns_cm55.ld"

# These put a pack's weights in the kit's sections, which a build for the host does not have.
_PLACEMENT = ("BENTO_HAS_EDGE_AI=1", "CY_ML_MODEL_MEM=.ml_weights", "CY_ML_ARENA_MEM=.ml_weights")
_COMPONENTS = ("COMPONENT_ML_TFLM", "COMPONENT_ML_INT8x8")  # Studio exports insist on these.


def create_tree(tree: Path) -> Path:
    """Copies the stand-in firmware to `tree`, which appears whole or not at all."""
    draft = tree.with_name(f"{tree.name}.partial")
    shutil.rmtree(draft, ignore_errors=True)
    # The package may be read-only, so its modes are not copied.
    for source in STUBS.rglob("*"):
        if source.is_file() and source.suffix not in (".py", ".pyc"):
            _write(draft / source.relative_to(STUBS), source.read_bytes())
    _copy_platform(draft)
    return draft.rename(tree)


@contextmanager
def scratch_tree() -> Iterator[Path]:
    """A new board's tree, for a while."""
    with TemporaryDirectory(prefix="bento-pack-") as folder:
        yield create_tree(Path(folder, "firmware"))


def refresh_library(tree: Path) -> None:
    """Updates the engine and the link of a tree from an earlier release. No install edits them."""
    for source in STUBS.glob("lib/*/*"):
        if not (tree / MODELS / source.name).exists():
            _write(tree / source.relative_to(STUBS), source.read_bytes())
    _copy_platform(tree)


def build_tree(tree: Path, compiler: Compiler) -> Path:
    """Builds what `proj_cm55/Makefile` describes, compiling only what has changed."""
    native = compiler.cpu == HOST
    makefile = (tree / MAKEFILE).read_text(encoding="latin-1")
    listed = ai_models(makefile)
    files = _project_files(tree, makefile, "platform_qemu.c" if native else "platform_host.c")
    archives = [file for file in files if file.suffix == ".a"]
    if native and archives:
        raise PackError(f"{archives[0].name} is Arm code, which needs QEMU to run.", QEMU_HINT)
    headers = [file for file in files if file.suffix in (".h", ".inc")]
    defines = [
        *(() if native else _PLACEMENT),
        *_COMPONENTS,
        *(f"EDGE_AI_MODEL_{model}" for model in listed),
        *(f"AI_SLOT_PROVIDED_{m}" for m in listed if any((tree / MODELS).glob(f"{m}_lib*.a"))),
    ]
    flags = ["-g0", *(f"-D{define}" for define in defines)]
    includes = [f"-I{folder}" for folder in sorted({header.parent for header in headers})]
    objects = tree / BUILD / "objects"
    objects.mkdir(parents=True, exist_ok=True)

    def object_of(source: Path) -> Path:
        key = _digest([compiler, flags], _with_includes(source, headers))
        return objects / f"{source.stem}-{key}.o"

    wanted = {file: object_of(file) for file in files if file.suffix in (".c", ".S")}
    missing = {source: output for source, output in wanted.items() if not output.exists()}
    compiler.compile_all(missing, [*flags, *includes])
    current = sorted(wanted.values())
    for stale in set(objects.iterdir()) - set(current):
        stale.unlink()

    image = tree / IMAGE
    image.parent.mkdir(parents=True, exist_ok=True)
    script = [] if native else ["-T", str(tree / LINKER_SCRIPT)]
    return compiler.link([*current, *archives], image, script)


def _copy_platform(tree: Path) -> None:
    """The start-up code and the linker script, which are those of every other program here."""
    for source in RUNTIME.glob("platform*"):
        _write(tree / "lib/cm55_core" / source.name, source.read_bytes())
    _write(tree / LINKER_SCRIPT, linker_script(None, [RESET], KIT_STACK_BYTES).encode())


def _write(path: Path, content: bytes) -> None:
    """A file that is up to date keeps its time, which shows that it has been flashed."""
    if not (path.is_file() and path.read_bytes() == content):
        replace_file(path, content)


def _project_files(tree: Path, makefile: str, other_platform: str) -> list[Path]:
    kept = {f"model_{model}.c" for model in ai_models(makefile)}
    ignored = {file for file in (tree / MODELS).glob("model_*.c") if file.name not in kept}
    ignored |= {tree / BUILD, *(tree / CM55 / path for path in ignored_paths(makefile))}
    return sorted(
        file
        for file in [*tree.glob("lib/*/*"), *(tree / CM55).rglob("*")]
        if file.name != other_platform and ignored.isdisjoint([file, *file.parents])
    )


def _with_includes(source: Path, headers: list[Path]) -> list[Path]:
    """`source`, and every file of the tree that it might include."""
    found = [source]
    for file in found:
        for name in re.findall(rb'include\s*["<]([^">\n]+)', file.read_bytes()):
            included = Path(os.fsdecode(name))
            candidates = [(file.parent / included).resolve()]
            candidates += (header for header in headers if header.name == included.name)
            found += (path for path in candidates if path.is_file() and path not in found)
    return found


def _digest(settings: object, files: Iterable[Path]) -> str:
    digest = hashlib.sha256(repr(settings).encode())
    for file in files:
        digest.update(os.fsencode(file) + file.read_bytes())
    return digest.hexdigest()[:16]
