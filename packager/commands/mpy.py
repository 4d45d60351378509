"""Writes a model as a MicroPython module, with no board at hand."""

from pathlib import Path

from helia_aot.targets.cpus import Cpu
from packager.base.errors import InputError
from packager.base.output_folder import write_file
from packager.card.draft import Draft
from packager.engine.contract import PackOptions
from packager.outputs.micropython.architectures import choose_build
from packager.outputs.micropython.blueprint import settle_blueprint
from packager.outputs.micropython.c_module import write_c_module
from packager.outputs.micropython.native_module import NativeModule, make_native_module
from packager.outputs.micropython.seal import edge_ai_file, is_sealed
from packager.outputs.micropython.sources import Sources


def write_mpy(
    draft: Draft,
    options: PackOptions,
    arch: str | None,
    cpu: Cpu | None,
    output: Path | None = None,
    with_edge_ai: bool = False,
) -> tuple[NativeModule, Path]:
    """`output` may be a folder. The file's name is the one that a script imports."""
    chosen = choose_build(arch, cpu)
    if output and not output.is_dir() and output.suffix != ".mpy":
        raise InputError(f"-o names {output}, which MicroPython would not import", "End it in .mpy")
    blueprint = settle_blueprint(draft, options)
    if not output or output.is_dir():
        output = (output or Path()) / f"{blueprint.name}.mpy"
    with draft.interaction.step(f"Compiling {draft.model.name} for {chosen[0]}"):
        module = make_native_module(blueprint, *chosen)
    write_file(output, module.data, is_sealed)
    if with_edge_ai:
        write_file(output.with_name("edge_ai.py"), edge_ai_file(), is_sealed)
    return module, output


def write_user_c_module(
    draft: Draft, options: PackOptions, arch: str | None, cpu: Cpu | None, folder: Path
) -> Sources:
    """With no core named, or Xtensa, the kernels are the portable ones."""
    if arch and not arch.lower().startswith("xtensa"):
        _, cpu = choose_build(arch, cpu)
    blueprint = settle_blueprint(draft, options)
    with draft.interaction.step(f"Compiling {draft.model.name}"):
        return write_c_module(blueprint, cpu or Cpu.HOST, folder)
