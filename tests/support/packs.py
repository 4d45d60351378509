"""Small classifiers to pack, a scripted user, and ways to run a pack."""

import ctypes
import math

import numpy as np

from packager.base.interaction import SILENT, Interaction
from packager.card.draft import COMMAND_LINE, Draft
from packager.card.files import check_card
from packager.commands.verify.drivers import start_pack
from packager.native import toolchain
from tests.support.model_builder import GraphBuilder, options

INPUT_QUANT = {"float32": None, "int8": (0.03, 5), "uint8": (0.03, 131), "int16": (1e-4, 0)}


def write_classifier(path, shape=(1, 20, 6), classes=3, *, head="SOFTMAX", dtype="float32", **more):
    """One float dense layer, so that every input value shows in the scores.

    `quant` is the input's quantisation; `also` adds an output with that many logits.
    """
    graph, rng, size = GraphBuilder(), np.random.default_rng(0), math.prod(shape)
    real = graph.input(shape, dtype, more.get("quant", INPUT_QUANT[dtype]))
    if dtype != "float32":
        real = graph.op("DEQUANTIZE", [real], graph.tensor(shape, "float32"))

    def dense(output, units):
        weights = graph.constant(rng.normal(0, size**-0.5, (units, size)), "float32")
        return graph.op("FULLY_CONNECTED", [real, weights, None], output, options("FullyConnected"))

    if also := more.get("also"):
        dense(graph.output((1, also), "float32"), also)
    output = graph.output((1, classes), "float32")
    if head:
        logits = dense(graph.tensor((1, classes), "float32"), classes)
        graph.op(
            head, [logits], output, options("Softmax", beta=1.0) if head == "SOFTMAX" else None
        )
    else:
        dense(output, classes)
    path.write_bytes(graph.build())
    return path


class Person(Interaction):
    can_ask = True

    def __init__(self, *answers):
        self.answers, self.questions, self.notes = [*answers], [], []

    def ask(self, question, default=None, choices=()):
        self.questions.append(question)
        return self.answers.pop(0)

    def confirm(self, question):
        return self.ask(question) == "y"

    def note(self, text):
        self.notes.append(text)


def draft_of(model, flags=None, person=SILENT):
    return Draft(model, check_card(flags or {}, COMMAND_LINE), person)


def replay(pack, frames, target="host", compiler=None, flags=()):
    """How many frames had gone in at each verdict, and the verdicts."""
    compiler = compiler or toolchain.find_compiler(target)
    flags = ["-Wall", "-Wextra", "-Werror", *flags]
    with start_pack(pack, compiler, flags) as run:
        answer = run.run(np.asarray(frames, np.float32))
    return [item + 1 for item in answer.items], answer.records


class LoadedPack:
    """The four functions, in this process, to be called in any order."""

    def __init__(self, pack, folder):
        for name, data in pack.files.items():
            (folder / name).write_bytes(data)
        sources = [path for path in folder.glob("*.c") if not path.name.endswith("_register.c")]
        library = toolchain.find_compiler("host").link(
            sources, folder / "pack.so", [*toolchain.HOST_FLAGS, "-fPIC", "-shared"]
        )
        self.scores = (ctypes.c_float * len(pack.row.labels))()
        self.init, self._enqueue, self._dequeue, self.finalize = (
            getattr(ctypes.CDLL(str(library)), pack.entry_prefix + function)
            for function in ("init", "enqueue", "dequeue", "finalize")
        )

    def enqueue(self, frames):
        return {self._enqueue((ctypes.c_float * len(frame))(*frame)) for frame in frames}

    def dequeue(self):
        return self._dequeue(self.scores)
