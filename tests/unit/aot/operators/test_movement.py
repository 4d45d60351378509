import numpy as np
import pytest

from tests.support.batch import TARGETS, Case, check, seeds
from tests.support.model_builder import GraphBuilder, options
from tests.support.oracles import litert, tflm

ALL_TYPES = ("int8", "int8", "int16", "float32", "int32", "uint8", "int64", "bool")
MICRO_TYPES = ("int8", "int8", "float32")


class One(GraphBuilder):
    """A model of one operator, whose data has one random type and quantisation."""

    def __init__(self, rng, types=ALL_TYPES):
        super().__init__()
        self.rng, self.dtype = rng, str(rng.choice(types))
        zero_points = {"int8": [-128, 127, 3], "uint8": [0, 255], "int16": [0]}.get(self.dtype)
        self.quant = zero_points and (0.5, rng.choice(zero_points))

    def shape(self, least=1, most=4):
        shape = self.rng.choice([1, 2, 3, 4, 5, 9], self.rng.integers(least, most + 1))
        if self.rng.random() < 0.4:
            shape[-1] = self.rng.choice([16, 17, 33, 50, 70])
        return shape.tolist()

    def data(self, shape):
        return self.input(shape, self.dtype, self.quant)

    def ints(self, values):
        return self.constant(values, "int32")

    def case(self, name, inputs, shapes, table=None, *, micro=True, runs=None):
        self.op(name, inputs, [self.output(s, self.dtype, self.quant) for s in shapes], table)
        self.model.operatorCodes[0].version = 2 if name == "BROADCAST_TO" else 1
        oracle = tflm if micro and self.dtype in MICRO_TYPES else litert
        return Case(self.build(), runs, oracle, tolerance=0, label=name)


def strided_slice(rng):
    g = One(rng)
    shape = g.shape()
    while True:
        begins, ends = ([int(rng.integers(-n, n)) for n in shape] for _ in range(2))
        steps = rng.choice([1, 1, 1, 2, 3, -1, -2], len(shape)).tolist()
        begin_mask, end_mask, shrink = rng.integers(0, 1 << len(shape), 3).tolist()
        shrink &= ~begin_mask & sum(1 << i for i, step in enumerate(steps) if step == 1)
        index = tuple(
            begin
            if shrink >> i & 1
            else slice(
                None if begin_mask >> i & 1 else begin, None if end_mask >> i & 1 else end, s
            )
            for i, (begin, end, s) in enumerate(zip(begins, ends, steps, strict=True))
        )
        if (result := np.empty(shape)[index]).size:
            break
    table = options("StridedSlice", beginMask=begin_mask, endMask=end_mask, shrinkAxisMask=shrink)
    inputs = [g.data(shape), *map(g.ints, (begins, ends, steps))]
    return g.case("STRIDED_SLICE", inputs, [result.shape], table)


def ellipsis_slice(rng):
    g = One(rng)
    shape = g.shape(2, 3)
    table = options("StridedSlice", ellipsisMask=1, newAxisMask=2, endMask=4)
    inputs = [g.data(shape), *map(g.ints, ([0, 0, -1], [0, 0, 0], [1, 1, 1]))]
    return g.case("STRIDED_SLICE", inputs, [(*shape[:-1], 1, 1)], table, micro=False)


def plain_slice(rng):
    g = One(rng)
    shape = np.array(g.shape())
    begins = rng.integers(0, shape) * rng.integers(0, 2, len(shape))
    sizes = np.where(rng.random(len(shape)) < 0.5, -1, rng.integers(0, shape - begins) + 1)
    result = np.where(sizes < 0, shape - begins, sizes)
    return g.case("SLICE", [g.data(shape), g.ints(begins), g.ints(sizes)], [result])


def parts(g, count, equal=False):
    shape = g.shape()
    axis = int(g.rng.integers(-len(shape), len(shape)))
    shapes = np.tile(shape, (count, 1))
    shapes[:, axis] = g.rng.choice([1, 3, 4, 20], 1 if equal else count)
    shape[axis] = shapes[:, axis].sum()
    return shape, axis, shapes


def split(rng):
    g = One(rng, ALL_TYPES[:6])
    shape, axis, shapes = parts(g, 3, equal=True)
    return g.case("SPLIT", [g.ints(axis), g.data(shape)], shapes, options("Split", numSplits=3))


def split_v(rng):
    g = One(rng, ALL_TYPES[:7])
    shape, axis, shapes = parts(g, 3)
    inputs = [g.data(shape), g.ints([shapes[0, axis], -1, shapes[2, axis]]), g.ints(axis)]
    return g.case("SPLIT_V", inputs, shapes, options("SplitV", numSplits=3))


def concatenation(rng):
    g = One(rng)
    shape, axis, shapes = parts(g, rng.integers(1, 5))
    inputs = [*map(g.data, shapes)]
    return g.case("CONCATENATION", inputs, [shape], options("Concatenation", axis=axis))


def pack(rng):
    g = One(rng, ALL_TYPES[:7])
    shape = g.shape(1, 3)
    axis, first = int(rng.integers(len(shape) + 1)), g.data(shape)
    table = options("Pack", axis=axis, valuesCount=3)
    return g.case("PACK", [first, g.data(shape), first], [np.insert(shape, axis, 3)], table)


def unpack(rng):
    g = One(rng, ALL_TYPES[:6])
    shape = g.shape(1, 3)
    axis = int(rng.integers(len(shape) + 1))
    table = options("Unpack", axis=axis, num=3)
    return g.case("UNPACK", [g.data(np.insert(shape, axis, 3))], [shape] * 3, table)


def pad(rng):
    g = One(rng, ALL_TYPES[:7])
    shape = g.shape()
    margins = rng.integers(0, 4, (len(shape), 2)) * rng.integers(0, 2, (len(shape), 1))
    inputs = [g.data(shape), g.ints(margins)]
    inputs += [[], [g.constant([7], g.dtype, g.quant)]][rng.integers(2)]
    return g.case("PADV2" if inputs[2:] else "PAD", inputs, [shape + margins.sum(1)])


def mirror_pad(rng):
    g = One(rng, ALL_TYPES[:7])
    shape, mode = np.array(g.shape()), int(rng.integers(2))
    margins = rng.integers(0, np.minimum(shape + mode, 4), (2, len(shape))).T
    inputs = [g.data(shape), g.ints(margins)]
    return g.case("MIRROR_PAD", inputs, [shape + margins.sum(1)], options("MirrorPad", mode=mode))


def transpose(rng):
    g = One(rng)
    shape = np.array(g.shape(2, 5))
    order = rng.permutation(len(shape))
    return g.case("TRANSPOSE", [g.data(shape), g.ints(order)], [shape[order]])


def reverse(rng):
    g = One(rng)
    shape = g.shape()
    inputs = [g.data(shape), g.ints([rng.integers(len(shape))])]
    return g.case("REVERSE_V2", inputs, [shape], micro=False)


def tile(rng):
    g = One(rng, ("int8", "float32", "int32", "bool"))
    shape = g.shape(1, 3)
    times = rng.integers(1, 4, len(shape))
    return g.case("TILE", [g.data(shape), g.ints(times)], [shape * times], micro=False)


def broadcast_to(rng):
    g = One(rng)
    shape = g.shape(2)
    source = np.where(rng.random(len(shape)) < 0.5, 1, shape)[rng.integers(2) :]
    return g.case("BROADCAST_TO", [g.data(source), g.ints(shape)], [shape])


def fill(rng):
    g = One(rng, ("int8", "float32", "int32", "int64"))
    shape = [40, *g.shape(1, 2)]
    value = g.constant(5, g.dtype, g.quant)
    g.data([1])
    value = g.data([]) if rng.random() < 0.5 else value
    return g.case("FILL", [g.ints(shape), value], [shape], micro=False)


def squeeze(rng):
    g = One(rng)
    shape = [n + 1 for n in g.shape(1, 2)]
    axes, result = [([], shape), ([-1], [1, *shape])][rng.integers(2)]
    return g.case(
        "SQUEEZE", [g.data([1, *shape, 1])], [result], options("Squeeze", squeezeDims=axes)
    )


def depth_blocks(rng):
    g = One(rng, ("int8", "float32", "int32"))
    size, (n, h, w, c) = int(rng.integers(1, 4)), g.shape(4)
    shapes = [n, h * size, w * size, c], [n, h, w, c * size * size]
    if rng.random() < 0.5:
        table = options("SpaceToDepth", blockSize=size)
        return g.case("SPACE_TO_DEPTH", [g.data(shapes[0])], shapes[1:], table)
    table = options("DepthToSpace", blockSize=size)
    return g.case("DEPTH_TO_SPACE", [g.data(shapes[1])], shapes[:1], table)


def batch_blocks(rng):
    g = One(rng, ("int8", "float32", "int32"))
    space = np.array(g.shape(3, 4))
    block = rng.integers(1, 4, len(space) - 2)
    margins = rng.integers(0, 4, (len(block), 2))
    margins[:, 1] += -(space[1:-1] + margins.sum(1)) % block
    batches = [space[0] * block.prod(), *(space[1:-1] + margins.sum(1)) // block, space[-1]]
    operands = [g.ints(block), g.ints(margins)]
    if rng.random() < 0.5:
        return g.case("SPACE_TO_BATCH_ND", [g.data(space), *operands], [batches], micro=False)
    return g.case("BATCH_TO_SPACE_ND", [g.data(batches), *operands], [space])


def indexed(g, shape, indices):
    """A table and indices that are constant or not, with runs that keep the indices in range."""
    table = g.rng.integers(0, 100, shape).astype(g.dtype)
    indices = np.asarray(indices, g.rng.choice(["int32", "int32", "int64"]))
    if g.rng.random() < 0.3:
        return [g.data(shape), g.constant(indices)], None
    return [g.data(shape), g.input(indices.shape, indices.dtype)], [[table, indices]]


def gather(rng):
    g = One(rng)
    shape = g.shape()
    axis = int(rng.integers(len(shape)))
    batch = int(rng.integers(2)) if axis else 0
    picks = g.shape(1, 2) if rng.random() < 0.8 else []
    inputs, runs = indexed(g, shape, rng.integers(0, shape[axis], shape[:batch] + picks))
    result = shape[:axis] + picks + shape[axis + 1 :]
    table = options("Gather", axis=axis, batchDims=batch)
    return g.case("GATHER", inputs, [result], table, micro=False, runs=runs)


def gather_nd(rng):
    g = One(rng, ALL_TYPES[:7])
    shape = g.shape()
    depth = int(rng.integers(len(shape))) + 1
    inputs, runs = indexed(g, shape, rng.integers(0, shape[:depth], (2, 3, depth)))
    return g.case("GATHER_ND", inputs, [[2, 3, *shape[depth:]]], micro=False, runs=runs)


def embedding_lookup(rng):
    g = One(rng, MICRO_TYPES)
    shape = [11, *g.shape(1, 2)]
    inputs = [g.input([5], "int32"), g.constant(rng.integers(-99, 99, shape), g.dtype, g.quant)]
    runs = [[rng.integers(0, 11, 5, np.int32)]]
    return g.case("EMBEDDING_LOOKUP", inputs, [[5, *shape[1:]]], runs=runs)


MAKERS = [
    *(strided_slice, strided_slice, ellipsis_slice, plain_slice, split, split_v, unpack),
    *(concatenation, concatenation, pack, pad, pad, mirror_pad, squeeze),
    *(transpose, reverse, tile, broadcast_to, fill, depth_blocks, batch_blocks),
    *(gather, gather, gather_nd, embedding_lookup),
]


@pytest.mark.parametrize("target", TARGETS)
def test_movement_matches_the_references(target):
    check([make(rng) for make, rng in zip(MAKERS * 8, seeds(len(MAKERS) * 8), strict=True)], target)
