"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from helia_aot.targets.cpus import Cpu
from packager.engine.contract import Sensor

RouteName = Literal["register", "slot", "row"]
Units = Literal["sensors", "feed"]


def existing_file(flag: str, text: str) -> Any:
    return Option(flag, exists=True, dir_okay=False, help=text)


ModelFile = Annotated[
    Path,
    Argument(
        metavar="MODEL",
        exists=True,
        dir_okay=False,
        help="A .tflite, a C array of one, a .keras or .h5 file, or a .zip with one of those.",
    ),
]
DataFiles = Annotated[
    list[Path],
    Option(
        "--data",
        metavar="PATH...",
        help="CSV, WAV or NumPy files, or a folder with a subfolder of them for each label.",
    ),
]
# An option takes one value, so in `--data a.csv b.csv` the second arrives as an argument.
MoreData = Annotated[list[Path] | None, Argument(metavar="[PATH]", hidden=True)]
OutputFolder = Annotated[Path, Option("-o", "--output", metavar="DIR", help="Where to write.")]
CpuOption = Annotated[
    Cpu, Option("--cpu", help="The core that will run the code. Default: cortex-m55.")
]
Npu = Annotated[bool, Option("--npu", help="Run on the Ethos-U55, through Vela.")]
Original = Annotated[
    Path | None,
    existing_file("--original", "With --npu and a Vela file: the .tflite that it was made from."),
]
Config = Annotated[Path | None, existing_file("--config", "Compiler rules, in YAML.")]
Sdk = Annotated[Path | None, Option("--sdk", metavar="DIR", help="The SDK's firmware tree.")]
Route = Annotated[RouteName | None, Option("--route", help="How the model joins the registry.")]
Slot = Annotated[str | None, Option("--slot", help="The built-in row to fill, such as cough.")]
Port = Annotated[str | None, Option("--port", help="The board's serial port.")]
AllKits = Annotated[bool, Option("--all", help="Every kit that is plugged in.")]
Romfs = Annotated[
    bool | None,
    Option(
        "--romfs/--no-romfs",
        help="On a board that is no kit: keep the weights in its ROMFS, and out of its heap.",
    ),
]
NoBuild = Annotated[bool, Option("--no-build", help="Install into the tree, and stop.")]
NoFlash = Annotated[bool, Option("--no-flash", help="Install and build, and stop.")]
DryRun = Annotated[bool, Option("--dry-run", help="Show the changes, and make none.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Confirm in advance, for scripts.")]
AllowUserCode = Annotated[
    bool,
    Option(
        "--allow-user-code",
        help="Let code that you were given run on this computer: a Keras file's, C that a card "
        "names, or a .bento/ that you were sent or have edited.",
    ),
]
# For a command with nothing to confirm, so that a script can give --yes to all that change things.
UnneededYes = Annotated[bool, Option("--yes", "-y", hidden=True)]
Json = Annotated[bool, Option("--json", help="Print the report as JSON.")]
Window = Annotated[
    int | None,
    Option("--window", metavar="STEPS", help="Time steps in a window, if the file leaves it open."),
]
InputShape = Annotated[
    str | None,
    Option("--input-shape", metavar="1,96,96,1", help="The whole shape, if any axis is open."),
]


def _flag(kind: Any, flag: str, metavar: str | None, text: str) -> Any:
    return Annotated[kind | None, Option(flag, metavar=metavar, help=text)]


# By the card's key, except that `output` is taken by -o.
CARD_FLAGS = {
    "name": _flag(str, "--name", None, "The C prefix. Default: the file's name."),
    "title": _flag(str, "--title", None, 'The row\'s name, such as "Fall Detection".'),
    "labels": _flag(str, "--labels", "A,B", "The classes, in the order of the model's output."),
    "negative": _flag(str, "--negative", "LABEL", "The class that means nothing is happening."),
    "keep": _flag(str, "--keep", "A,B", "The classes to report. The rest count as negative."),
    "model_output": _flag(
        str, "--model-output", "NAME", "Which of several outputs holds the scores."
    ),
    "scores": _flag(
        Literal["probabilities", "logits"],
        "--scores",
        None,
        "What the output is. Logits get a softmax.",
    ),
    "sensor": _flag(Sensor, "--sensor", None, "The sensor that feeds the model."),
    "units": _flag(
        Units,
        "--units",
        None,
        "What a six-axis, 50 Hz IMU model was trained on: what sensors.bmi270.motion() logs "
        "(m/s2), or the engine's feed (g).",
    ),
    "axes": _flag(str, "--axes", "ax,ay,...", "The IMU axes that the model takes, in its order."),
    "norm": _flag(str, "--norm", "FILE|none", "An .npz with the training's mean and std, or none."),
    "window": Window,
    "input_shape": InputShape,
    "hop": _flag(int, "--hop", "STEPS", "Time steps between verdicts."),
    "normal_data": _flag(
        str, "--normal-data", "FILE", "For an autoencoder: a recording that sets its threshold."
    ),
    "anomaly_threshold": _flag(
        float, "--anomaly-threshold", "ERROR", "For an autoencoder: the error that is an anomaly."
    ),
    "anomaly_error": _flag(str, "--anomaly-error", "mse|mae", "How that error is measured."),
    "state": _flag(
        Literal["keep"], "--state", None, "Let a streaming model carry state between windows."
    ),
}
