"""The examples that come with the package."""

from pathlib import Path

from packager.base.interaction import SILENT, Interaction
from packager.base.output_folder import replace_file

MODEL = Path("fall.tflite")
RECORDING = Path("fall_sample.csv")


def examples_folder() -> Path:
    """The wheel has them inside the package, and a checkout beside it."""
    package = Path(__file__).parents[1]
    inside = package / "examples"
    return inside if inside.is_dir() else package.parent / "examples"


def copy_examples(folder: Path, interaction: Interaction = SILENT) -> None:
    """A file that is there already is left as it is."""
    source = examples_folder()
    for example in filter(Path.is_file, sorted([*source.iterdir(), *source.glob("handed_in/*/*")])):
        copy = folder / example.relative_to(source)
        if not copy.exists():
            replace_file(copy, example.read_bytes())
        elif copy.read_bytes() != example.read_bytes():
            interaction.note(f"{copy} differs from the example, and is kept.")
