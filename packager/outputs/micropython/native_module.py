"""From a blueprint to its .mpy file."""

from dataclasses import dataclass

from helia_aot.targets.cpus import Cpu
from packager.engine.contract import Sensor
from packager.outputs.micropython import mpy_file
from packager.outputs.micropython.architectures import Arch, extension_of
from packager.outputs.micropython.blueprint import Blueprint
from packager.outputs.micropython.image import ALIGNMENT, build_image
from packager.outputs.micropython.seal import sealed
from packager.outputs.micropython.sources import Sources

_FLOAT_BYTES = 4
_PYTHON_BYTES = 2500  # The wrapper's bytecode, names and objects on a 32-bit board, rounded up.


@dataclass(frozen=True)
class NativeModule:
    blueprint: Blueprint
    arch: Arch
    cpu: Cpu
    data: bytes
    code_bytes: int
    weights_bytes: int
    arena_bytes: int
    results_bytes: int

    def heap_blocks(self, weights_in_flash: bool = False) -> list[int]:
        """What an import allocates, in its order. Each block must be in one piece."""
        weights = 0 if weights_in_flash else self.weights_bytes
        return [weights, self.code_bytes, self.arena_bytes, self.results_bytes, _PYTHON_BYTES]


def make_native_module(blueprint: Blueprint, arch: Arch, cpu: Cpu) -> NativeModule:
    name, sources = blueprint.name, Sources(blueprint, cpu)
    image = build_image(sources.files("native.c.j2", alignment=ALIGNMENT), sources.modules)
    python = sources.render(
        "wrapper.py.j2",
        alignment=ALIGNMENT,
        arena_bytes=image.arena_bytes,
        extension=extension_of(cpu),
        weights_placeholder=mpy_file.WEIGHTS_PLACEHOLDER,
        runtime_placeholder=mpy_file.RUNTIME_PLACEHOLDER,
        literal=repr,
    )
    file = mpy_file.assemble(name, python, arch, image.code, image.weights)
    facts = _facts(blueprint) | {"tested": bool(sources.answer), "weights_at": file.weights_at}
    return NativeModule(
        blueprint,
        arch,
        cpu,
        sealed(file.data, facts),
        code_bytes=len(image.code),
        weights_bytes=len(image.weights),
        arena_bytes=image.arena_bytes,
        results_bytes=_FLOAT_BYTES * sum(sources.result_sizes),
    )


def _facts(blueprint: Blueprint) -> dict[str, object]:
    """What `edge_ai.models()` shows, and how much input `bento-pack check` needs for a verdict."""
    facts: dict[str, object] = {"title": blueprint.title, "labels": blueprint.labels}
    if not blueprint.recipe:
        return facts | {"sensor": None, "sizes": [t.size for t in blueprint.model.main.inputs]}
    front_end = blueprint.recipe.front_end
    return facts | {
        "sensor": [*Sensor].index(front_end.sensor),
        "sizes": [front_end.frame_width],
        "frames": front_end.geometry.frames_to_first_verdict,
    }
