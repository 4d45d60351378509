"""The Jinja environment for generated code."""

from functools import cache
from pathlib import Path

from jinja2 import ChoiceLoader, Environment, FileSystemLoader, PrefixLoader, StrictUndefined

from helia_aot.aot.operators.curves import fixed_point_functions
from helia_aot.c_text import c_comment, c_float, c_string, float_bits
from helia_aot.targets import portable
from helia_aot.targets.target import Declined, Target


def _decline() -> None:
    raise Declined


def immediates(value: int) -> list[int]:
    """Parts of a number's magnitude, each of which a Thumb-2 add or sub can take."""
    return [part for mask in (0xFFF, 0xFF000, 0xFF00000) if (part := abs(value) & mask)] or [0]


def kernel_folders(target: Target) -> list[Path]:
    """The folders of kernel templates, in the order in which they are searched."""
    return [*dict.fromkeys(one.templates for one in (*target.lineage, portable.TARGET))]


@cache
def environment(*folders: Path, target: Target = portable.TARGET) -> Environment:
    """Looks in `folders`, and then among the compiler's own templates.

    Kernels are filed by target and family, but named without either: `kernels/copy_bytes.c.j2`.
    """
    families = [family for folder in kernel_folders(target) for family in sorted(folder.glob("*"))]
    files = FileSystemLoader([*folders, Path(__file__).with_name("templates")])
    jinja = Environment(
        loader=ChoiceLoader([files, PrefixLoader({"kernels": FileSystemLoader(families)})]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    jinja.filters.update(c_comment=c_comment, c_float=c_float, c_string=c_string)
    jinja.filters.update(float_bits=float_bits, immediates=immediates)
    jinja.filters.update(target.assembly.filters if target.assembly else {})
    jinja.globals.update(decline=_decline, fixed=fixed_point_functions, target=target)
    return jinja
