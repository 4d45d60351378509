"""The command line: a module for each command, which only parses and prints.

Command modules import the library inside their functions, so that `--help` stays quick.
"""

import atexit
import gc
import io
import json
import os
import signal
import sys
import traceback
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from helia_aot.errors import CompileError
from packager.base.errors import InputError, PackError
from packager.cli.groups import expand_groups

COMMANDS = (
    "add-model",
    "demo",
    "pack",
    "compile",
    "mpy",
    "stage",
    "inspect",
    "verify",
    "quantize",
    "mark",
    "profile",
    "benchmark",
    "list",
    "check",
    "remove",
    "flash",
    "sim",
    "doctor",
)
# By default, Python spends a tenth of a large model's time on looking for garbage in its graph.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def build_app() -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )

    @app.callback(epilog="Example: bento-pack add-model fall.tflite")
    def about(
        version: Annotated[
            bool, typer.Option("--version", callback=_show_version, help="Show the version.")
        ] = False,
    ) -> None:
        """Compile a .tflite model to C and add it to the BENTO firmware, or to a virtual board."""

    for name in COMMANDS:
        command = import_module(f"{__name__}.{name.replace('-', '_')}_command").command
        summary = " ".join(command.__doc__.split("\n\n")[0].split())  # Typer would cut it short.
        app.command(name, short_help=summary)(expand_groups(command))
    return app


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"bento-pack {version('bento-pack')}")
        raise typer.Exit


def main() -> None:
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # Thai on a console that is not UTF-8.
    # Our matrices are small, so BLAS's further threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # Python would take a large graph apart, object by object.
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # A kill cleans up as Ctrl-C does.
    try:
        build_app()(prog_name="bento-pack")
    except (PackError, CompileError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        status = InputError.exit_status if isinstance(error, CompileError) else 1
        _stop(str(error), error.exit_status if isinstance(error, PackError) else status)
    except SystemExit as stop:
        if stop.code:  # Typer has printed why, and exits while it handles its own error.
            explain = getattr(stop.__context__, "format_message", lambda: "it was interrupted")
            _stop(explain(), int(stop.code))
    except Exception as bug:
        traceback.print_exc()
        _stop(f"a bug in bento-pack: {bug!r}", 1)


def _stop(error: str, status: int) -> NoReturn:
    """With --json, a failure that has printed no report of its own prints this one."""
    from packager.cli import terminal

    if "--json" in sys.argv and not terminal.has_printed_json:
        print(json.dumps({"passed": False, "error": error, "exit_status": status}))
    sys.exit(status)
