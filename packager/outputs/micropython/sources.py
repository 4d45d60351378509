"""The C that both kinds of module share: the model, its stream, and what Python's calls do."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from helia_aot.air.graph import Model
from helia_aot.compiler import CompiledModule, CompileOptions, Cpu, compile_model
from packager.base.rendering import render
from packager.engine.contract import Sensor
from packager.engine.feed import MIC_FULL_SCALE
from packager.outputs.aim.make import model_of_one_run
from packager.outputs.aim.registration import row_text
from packager.outputs.aim.self_test import NOISE_IN_C
from packager.outputs.aim.wrapper import Wrapper
from packager.outputs.micropython.blueprint import Blueprint
from packager.outputs.micropython.known_answer import ModuleAnswer, module_answer
from packager.outputs.micropython.rounding import rounding_of
from packager.recipe.recipe import Recipe

_WHOLE = "whole"  # The entry that takes a whole window, where the stream needs one of its own.
_MOST_WAITING_VERDICTS = 64  # A power of two, so that the count of verdicts may wrap round.


class Problem(NamedTuple):
    """`message` is given the count that was wanted, and then the one that was found."""

    name: str
    exception: str
    message: str


PROBLEMS = (
    Problem("WRONG_COUNT", "ValueError", "the input takes {} values, not {}"),
    Problem("WRONG_FRAME", "ValueError", "a frame has {} values; got {}"),
    Problem("NOT_NUMBERS", "TypeError", "expected numbers, not text"),
    Problem("RAW_BYTES", "TypeError", "expected numbers, not bytes: use array('f') or array('h')"),
    Problem("RESIZED", "ValueError", "the array of results was resized from {} to {}"),
    Problem("RUN_FAILED", "RuntimeError", "the model gave NaN, or its loop did not end"),
    Problem("NO_MEMORY", "MemoryError", "no room for {} more bytes"),
    Problem("WRONG_ANSWER", "ImportError", "the model failed its known-answer test"),
)


@dataclass(frozen=True)
class Sources:
    blueprint: Blueprint
    cpu: Cpu

    @cached_property
    def module(self) -> CompiledModule:
        blueprint = self.blueprint
        model = blueprint.model
        if blueprint.recipe and self._has_two_entries:
            step = model_of_one_run(blueprint.recipe.model, blueprint.recipe)
            model = _with_whole_entry(step, model)
        return compile_model(model, CompileOptions(blueprint.name, self.cpu, rules=blueprint.rules))

    @property
    def modules(self) -> list[CompiledModule]:
        """The model's, and then any front end's."""
        front_end = self._wrapper and self._wrapper.front_end_code.module
        return [self.module, front_end] if front_end else [self.module]

    @cached_property
    def answer(self) -> ModuleAnswer | None:
        return module_answer(self.blueprint.model)

    def files(self, template: str, **values: object) -> dict[str, str]:
        """`template` joins the calls to MicroPython, and becomes `<name>_module.c`."""
        name = self.blueprint.name
        files = {file: text for file, text in self.module.files.items() if file != "CMakeLists.txt"}
        if wrapper := self._wrapper:
            header = row_text("pack.h", name, wrapper.entry_prefix, wrapper.row)
            files |= wrapper.files() | {f"{name}_pack.h": header}
        return files | {f"{name}_module.c": self.render(template, **values)}

    def render(self, template: str, **values: object) -> str:
        return render(__package__, template, **self._values, **values)

    @property
    def result_sizes(self) -> list[int]:
        """Of the arrays of floats that calls give back: one for each output, then dequeue's."""
        sizes = [tensor.size for tensor in self.blueprint.model.main.outputs]
        if not (recipe := self.blueprint.recipe):
            return sizes
        if (rescored := _rescored_output(recipe)) is not None:
            sizes[rescored] = len(recipe.scores.labels)
        return [*sizes, len(recipe.scores.labels)]

    @property
    def _has_two_entries(self) -> bool:
        recipe = self.blueprint.recipe
        if not recipe:
            return False
        has_other_output = bool(recipe.scores.output_index or recipe.detector)
        return recipe.reuses or recipe.keep_state or has_other_output

    @cached_property
    def _wrapper(self) -> Wrapper | None:
        recipe = self.blueprint.recipe
        return Wrapper(recipe, self.module, shares_model=True) if recipe else None

    @cached_property
    def _values(self) -> dict[str, Any]:
        blueprint, graph = self.blueprint, self.blueprint.model.main
        argument_counts = {"predict": len(graph.inputs), "run": 0, "reset": 0}
        if blueprint.recipe:
            argument_counts |= {"enqueue": 1, "dequeue": 0}
        return {
            "prefix": blueprint.name,
            "title": blueprint.title,
            "labels": blueprint.labels,
            "model": f"{blueprint.name}_{_WHOLE if self._has_two_entries else 'model'}",
            "inputs": graph.inputs,
            "outputs": graph.outputs,
            "has_fpu": self.cpu.core.has_fpu,
            "roundings": [*map(rounding_of, graph.inputs)],
            "result_sizes": self.result_sizes,
            "rescored": _rescored_output(blueprint.recipe) if blueprint.recipe else None,
            "stream": _stream_values(self._wrapper) if self._wrapper else None,
            "functions": argument_counts,
            "problems": PROBLEMS,
            "answer": self.answer,
            "noise_function": NOISE_IN_C,
        }


def _with_whole_entry(step: Model, whole: Model) -> Model:
    """Entries share the arena, the kernels and equal weights, but each has its own state."""
    return replace(step, entries={**step.entries, _WHOLE: whole.main})


def _rescored_output(recipe: Recipe) -> int | None:
    """`predict` must line up with `labels`, even where the card reorders or merges classes."""
    scores = recipe.scores
    is_lined_up = scores.tensor.size == 1 or scores.model_labels == scores.labels
    return None if is_lined_up or recipe.detector else scores.output_index


def _stream_values(wrapper: Wrapper) -> dict[str, object]:
    front_end = wrapper.recipe.front_end
    return {
        "entry": wrapper.entry_prefix,
        "scores": wrapper.recipe.scores,
        "frame_width": front_end.frame_width,
        "most_waiting": _MOST_WAITING_VERDICTS,
        "pcm_step": 1 / MIC_FULL_SCALE if front_end.sensor is Sensor.MIC else None,
    }
