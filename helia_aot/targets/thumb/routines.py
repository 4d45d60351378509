"""The routines that both cores have in assembly, by the name of their template."""

from collections.abc import Callable

from helia_aot.targets.thumb import (
    copies,
    integer_layers,
    maps,
    pools,
    recurrent,
    softmax,
)
from helia_aot.targets.thumb.code import Code
from helia_aot.targets.thumb.products.matmul import MatmulWriter
from helia_aot.targets.thumb.routine import Record, Values

WRITERS: dict[str, Callable[[Code, Record, Values], None]] = {
    "activation_lut": maps.activation_lut,
    "activation_s16": recurrent.activation_s16,
    "affine_sum": maps.affine_sum,
    "channel_lines": maps.channel_lines,
    "copy_bytes": copies.copy_bytes,
    "copy_lanes": copies.copy_lanes,
    "copy_rows": copies.copy_rows,
    "copy_short_rows": copies.copy_short_rows,
    "copy_step": copies.copy_step,
    "fill_rows": copies.fill_rows,
    "gather_rows": copies.gather_rows,
    "interpolate_s16": maps.interpolate_s16,
    "lstm_step": recurrent.lstm_step,
    "matmul_s8": MatmulWriter.run,
    "offset_bytes": maps.offset_bytes,
    "plain_map": maps.integer_extreme,
    "pool": pools.integer_pool,
    "pool_rows": pools.integer_pool,
    "scaled_map": maps.scaled_map,
    "softmax_s8": softmax.softmax_s8,
    "splice": copies.splice,
    "svdf_store": recurrent.svdf_store,
    "svdf_weigh": recurrent.svdf_weigh,
    "weighted_integers": lambda *given: integer_layers.IntegerWriter(*given).write(),
}
