"""The three routines of `winograd`. Each register of terms holds two values of the depth."""

from collections.abc import Sequence

from helia_aot.air.enums import DType
from helia_aot.targets.dsp.products.winograd import GAIN, GROUP, TAPS, TERMS
from helia_aot.targets.dsp.requantize import requantize
from helia_aot.targets.thumb.code import Code, Register
from helia_aot.targets.thumb.products.steps import StepWriter, Sums
from helia_aot.targets.thumb.routine import Record, Values

# Along either axis, each term of a patch is a sum or a difference of two of its four inputs.
_PATCH_TERMS = ("ssub16", 0, 2), ("sadd16", 1, 2), ("ssub16", 2, 1), ("ssub16", 1, 3)
_HALVES = (), ("ror #8",)  # What SXTB16 needs to take a word's even bytes, and its odd ones.


def winograd_patch(code: Code, first: Record, values: Values) -> None:
    """The 16 terms of one 4x4 patch, four values of the depth at a time."""
    depth, line = values["depth"], values["line"]
    source, terms = first.pointer, code.argument(1)
    pair_bytes = 4 * GROUP
    term_bytes = pair_bytes * depth // 2
    for operation, upper, lower in _PATCH_TERMS:
        end = source + depth
        with code.loop("depth") as again:
            halves: tuple[list[Register], ...] = [], []
            for column in range(4):
                a, b = (code.word(source, row * line + column * depth) for row in (upper, lower))
                for half, turn in zip(halves, _HALVES, strict=True):
                    wide = code.compute("sxtb16", a, *turn)
                    if operation == "sadd16":
                        half.append(code.compute("sxtab16", wide, b, *turn))
                    else:
                        half.append(code.compute(operation, wide, code.compute("sxtb16", b, *turn)))
            for index, half in enumerate(halves):
                for place, (across, left, right) in enumerate(_PATCH_TERMS):
                    term = code.compute(across, half[left], half[right])
                    code.store(DType.INT32, term, terms, place * term_bytes + index * pair_bytes)
            source += 4
            terms += 2 * pair_bytes
            code.jump_if(source, "ne", end, again)
        source -= depth
        terms += 3 * term_bytes


def winograd_filters(code: Code, first: Record, values: Values) -> None:
    """The 16 terms of two channels' filters, two values of the depth at a time."""
    weights, terms = first.pointer, code.argument(1)
    term_bytes = 4 * values["depth"]

    def taps(start: int, rows: Sequence[int]) -> list[list[Register]]:
        wanted = [[start + 3 * row + column for column in range(3)] for row in rows]
        places = sorted({tap // 2 for row in wanted for tap in row})
        words = {place: code.word(weights, 4 * place) for place in places}
        return [[code.compute("sxtb16", words[t // 2], *_HALVES[t % 2]) for t in r] for r in wanted]

    def store_row(channel: int, row: int, three: Sequence[Register]) -> None:
        def store(column: int, term: Register) -> None:
            code.store(DType.INT32, term, terms, (4 * row + column) * term_bytes + 4 * channel)

        store(0, three[0])
        store(3, three[2])
        ends = code.compute("sadd16", three[0], three[2])
        store(1, code.compute("sadd16", ends, three[1]))
        store(2, code.compute("ssub16", ends, three[1]))

    with code.repeat(values["depth"] // 2, "depth"):
        for channel in range(2):
            top, bottom = taps(TAPS * channel, (0, 2))
            store_row(channel, 0, top)
            store_row(channel, 3, bottom)
            ends = [code.compute("sadd16", *pair) for pair in zip(top, bottom, strict=True)]
            (middle,) = taps(TAPS * channel, (1,))
            for row, operation in (1, "sadd16"), (2, "ssub16"):
                pairs = zip(ends, middle, strict=True)
                store_row(channel, row, [code.compute(operation, *pair) for pair in pairs])
        weights += 4 * TAPS
        terms += 8


class WinogradWriter(StepWriter):
    """Four patches by two channels, a term at a time. The sums wait in RAM for the last term."""

    TEMPLATE = "winograd_products"
    WINDOW_STEP = 4 * GROUP
    step_bytes = 8

    def weights_at(self, step: int) -> int:
        return step * self.step_bytes

    def start(self, pixels: int) -> Sums:
        return [[] for _ in range(pixels)]

    def step(self, sums: Sums, windows: list[int], weights: int) -> None:
        code = self.code
        filters = [self.weights.word(weights + 4 * channel) for channel in range(2)]
        for first in range(0, GROUP, 2):
            patches = [self.windows.word(offset) for offset in windows[first : first + 2]]
            for totals, patch in zip(sums[first:], patches, strict=False):
                if not totals:
                    totals += [code.compute("smuad", patch, each) for each in filters]
                    continue
                for total, each in zip(totals, filters, strict=True):
                    code.emit(f"smlad ={total}, {patch}, {each}, {total}")

    def write(self) -> None:
        code, steps = self.code, self.tile.steps
        with code.repeat(self.op["groups"], "group"):
            next_sums = self.op["sums"]
            end = next_sums + 4 * TERMS
            with code.loop("term") as again:
                sums = self.visit(tuple(range(0, self.WINDOW_STEP, 4)))
                place = code.copy(next_sums)
                self.windows.restart_at(steps * self.WINDOW_STEP)
                self.weights.restart_at(self.weights_at(steps))
                for index, total in enumerate(total for patch in sums for total in patch):
                    code.store(DType.INT32, total, place, 4 * TERMS * index)
                place += 4
                next_sums.set(place)
                code.jump_if(place, "ne", end, again)
            self.weights.register -= TERMS * self.weights_at(steps)
            self._outputs()

    def _outputs(self) -> None:
        code, form, outputs = self.code, self.values["form"], self.values["outputs"]
        sums, constants = self.op["sums"], self.op["constants"]
        with code.repeat(GROUP, "patch"):
            (offset,) = code.load_next(DType.INT32, self.windows.register, 1)
            output = self.op["output"] + offset
            for channel in range(2):
                own = 4 * channel * (1 + form.words)
                four = self._four_sums(sums, 4 * TERMS * channel, code.word(constants, own))
                for other in four[len(outputs) :]:  # Under a pool, only the largest is stored.
                    code.set_if(four[0], "lt", other)
                scaling = [code.word(constants, own + 4 + 4 * word) for word in range(form.words)]
                for total, place in zip(four, outputs, strict=False):
                    result = requantize(code, form, total, scaling, GAIN)
                    code.store(DType.INT8, result, output, place + channel)
            sums += 2 * 4 * TERMS

    def _four_sums(self, sums: Register, first: int, bias: Register) -> list[Register]:
        """A patch's outputs, line by line, from the sums of its terms."""
        halves = []
        for row in range(4):
            terms = [self.code.word(sums, first + 4 * (4 * row + column)) for column in range(4)]
            if row == 1:  # The second term of this row counts once in each output.
                terms[1] += bias
            halves.append(self._two_outputs(*terms))
        left, right = (self._two_outputs(*column) for column in zip(*halves, strict=True))
        return [left[0], right[0], left[1], right[1]]

    def _two_outputs(self, *terms: Register) -> tuple[Register, Register]:
        """Transforms one axis. It doubles the outer terms, as the inner ones were not halved."""
        first, second, third, last = terms
        return (
            self.code.compute("add", second + third, first, "lsl #1"),
            self.code.compute("sub", second - third, last, "lsl #1"),
        )
