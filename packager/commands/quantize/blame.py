"""Finds the layer at which quantising loses its verdicts."""

from bisect import bisect_left
from dataclasses import replace

import numpy as np

from packager.base.flatbuffer import Flatbuffer, numbers, pack
from packager.commands.quantize.examples import Examples, Outputs
from packager.commands.quantize.widening import dequantised
from packager.native.litert import start_litert

MOST_EXAMPLES = 50


def losing_layer(
    exact: bytes, int8: bytes, examples: Examples, before: Outputs, after: Outputs
) -> str:
    """The model runs in int8 up to a layer, and in float from there on. The layer to blame is the
    first with which half of the lost verdicts change."""
    right = examples.verdicts(before)
    was_right = (right == examples.truths) | (examples.truths == "")
    is_lost = was_right & (right != examples.verdicts(after))
    lost = replace(examples, truths=right).chosen(np.flatnonzero(is_lost), MOST_EXAMPLES)
    whole = Flatbuffer.read(exact)
    layers = whole.graph.operators
    values = _int8_values(int8, lost, len(whole.graph.tensors))

    def loses_half(int8_layers: int) -> bool:
        rest = _from_layer(exact, int8_layers)
        runs = [[run[index] for index in rest.graph.inputs] for run in values]
        verdicts = lost.verdicts(lost.outputs(pack(rest.model), runs))
        return bool(np.mean(verdicts != lost.truths) >= 0.5)

    count = bisect_left(range(len(layers)), True, key=loses_half)
    if not count:
        return "the input, whose channels share one scale. Normalise each of them in training"
    output = whole.graph.tensors[layers[count - 1].outputs[0]]
    name = (output.name or b"").decode(errors="replace").partition(";")[0]
    return f"layer {count - 1}, {whole.name_of(layers[count - 1])} {name!r:.80}"


def _int8_values(int8: bytes, examples: Examples, count: int) -> list[dict]:
    """For each example, the real values of the first `count` tensors: the float model's own."""
    graph = Flatbuffer.read(int8).graph
    values = []
    with start_litert(examples.source, int8, keep_state=False) as litert:
        litert.restart(keep_tensors=True)
        computed = [i for layer in graph.operators for i in numbers(layer.outputs) if i < count]
        for run in examples.stored_for(int8):
            litert.run([run])
            stored = litert.tensors([*numbers(graph.inputs), *computed])
            values.append({i: dequantised(graph.tensors[i], x) for i, x in stored.items()})
    return values


def _from_layer(content: bytes, first: int) -> Flatbuffer:
    """The model without its layers before `first`. What they gave the rest becomes its inputs."""
    rest = Flatbuffer.read(content)
    graph = rest.graph
    before, graph.operators = graph.operators[:first], graph.operators[first:]
    given = {*numbers(graph.inputs), *(i for layer in before for i in numbers(layer.outputs))}
    read = {*numbers(graph.outputs), *(i for op in graph.operators for i in numbers(op.inputs))}
    graph.inputs = sorted(given & read)
    return rest
