"""The loops of pixel_walk.c.j2, for the routines of `portable.linear.walked`."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

from helia_aot.air.enums import DType
from helia_aot.aot.operators.linear.pixel_walk import STRETCH
from helia_aot.arithmetic import even_share
from helia_aot.targets.thumb.code import Code, Register, Value
from helia_aot.targets.thumb.routine import Record, Values, Writer


class WalkWriter(Writer):
    """A subclass gives the arithmetic of one block of channels."""

    UNROLLS: ClassVar[bool] = True

    def __init__(self, code: Code, op: Record, values: Values) -> None:
        super().__init__(code, op, values)
        self.dtype: DType = values.get("dtype", DType.FLOAT32)  # Of the input and the output.
        self.stored = DType(values["stored"])
        self.weights_step = values["channels"] * self.stored.size  # From one value to the next.
        self.unroll: int = values["unroll"] if self.UNROLLS else 1
        self.channel = code.copy(0)  # The first of the block.
        self.pooled = code.copy(0)  # Not 0 if the output already holds a candidate of its pool.

    def most_channels(self) -> int:
        return 4

    @abstractmethod
    def start(self, channels: int) -> list[Any]: ...

    @abstractmethod
    def step(self, sums: list[Any], source: Register, weights: Register) -> None:
        """Takes `unroll` values, and moves `weights` on. So too `source`, unless depthwise."""

    @abstractmethod
    def finish(self, sums: list[Any], output: Register) -> None:
        """Stores the results, and leaves `output` after them."""

    def write(self) -> None:
        code, channels, most = self.code, self.values["channels"], self.most_channels()
        exact = (size for size in range(most, most // 2, -1) if channels % size == 0)
        size = next(exact, even_share(channels, most))
        output = self.op["walk.output"]
        with self._each_pixel(output) as (source, weights):
            self.channel.set(0)
            for width in code.in_rounds(channels, size, "block"):
                self._block(width, source, weights, output)
                self.channel += width

    @contextmanager
    def _each_pixel(self, output: Register) -> Iterator[tuple[Register, Register]]:
        code, op, walk = self.code, self.op, self.values["walk"]
        if walk["lone"]:
            yield op["walk.input"], op["walk.weights"]
            return
        pool_rows, pool_columns = walk["pool"] or (1, 1)
        row_phase, column_phase = code.copy(0), code.copy(0)

        def count_in_pool(phase: Register, length: int, output_bytes: int) -> None:
            """Goes back over the output, unless this was the pool's last row or column."""
            if length > 1:
                phase += 1
                with code.when(phase, "eq", length):
                    phase.set(0)
                with code.when(phase, "ne", 0):
                    code.operate("sub", output, output_bytes, into=output)

        with self._each_stretch("walk.rows") as self._row:
            line = op["walk.input"] + self._row["input"]
            with code.repeat(self._row["count"], "row"):
                with self._each_stretch("walk.columns") as self._column:
                    source = line + self._column["input"]
                    weights = op["walk.weights"] + self._row["weights"] + self._column["weights"]
                    with code.repeat(self._column["count"], "column"):
                        if walk["pool"]:
                            self.pooled.set(row_phase | column_phase)
                        yield source, weights
                        source += op["walk.pixel_step"]
                        count_in_pool(column_phase, pool_columns, walk["pixel_bytes"])
                if walk["ragged"]:
                    column_phase.set(0)
                    output += walk["pixel_bytes"]
                count_in_pool(row_phase, pool_rows, walk["pooled_row_bytes"])
                line += op["walk.row_step"]

    @contextmanager
    def _each_stretch(self, table: str) -> Iterator[Record]:
        stretch = Record(self.code, self.op[table], STRETCH)
        with self.code.loop("stretch") as again:
            yield stretch
            stretch.advance()
            self.code.jump_if(stretch["count"], "ne", 0, again)

    def _block(self, width: int, pixel: Register, bank: Register, output: Register) -> None:
        code, values = self.code, self.values
        depthwise, tap_step, tall = values["depthwise"], values["tap_step"], values["tall"]
        source = pixel + self.offset(self.dtype) if depthwise else code.copy(pixel)
        weights, sums = bank + self.offset(self.stored), self.start(width)
        taps = 1 if values["walk"]["lone"] else self._column["taps"]
        with code.repeat(self._row["taps"] if tall else 1, "tap_row"):
            with code.repeat(taps if tap_step else 1, "tap"):
                reader = code.copy(source) if tap_step and not depthwise else source
                with code.repeat(1 if depthwise else self._steps(1 if tap_step else taps), "depth"):
                    self.step(sums, reader, weights)
                source += tap_step
            if tall:
                source += self._column["input_skip"]
                weights += self._column["weights_skip"]
        self.finish(sums, output)

    def _steps(self, taps: Value) -> Register:
        steps, times = self.op["steps"], self.values["unroll"] // self.unroll
        return steps * taps * times if times > 1 else steps * taps

    def offset(self, dtype: DType) -> Register:
        """The byte offset of the block's first channel, in an array of this type."""
        return self.channel << dtype.size.bit_length() - 1
