"""The order of the passes. Each changes a graph in place, and only the rounding of its floats."""

from collections.abc import Callable, Sequence

from helia_aot.air.graph import Graph, Model
from helia_aot.air.verifier import verify
from helia_aot.analysis.liveness import live_nodes
from helia_aot.registry import RegistryContext
from helia_aot.transforms.batch_norms import fold_batch_norms
from helia_aot.transforms.constant_channels import remove_constant_channels
from helia_aot.transforms.depthwise import restore_depthwise
from helia_aot.transforms.dilation import restore_dilation
from helia_aot.transforms.epilogues import fuse_look_ups, fuse_max_pools
from helia_aot.transforms.float_chains import fuse_float_chains
from helia_aot.transforms.fuse_elementwise import fuse_pairs, fuse_tables
from helia_aot.transforms.fuse_lines import fuse_channel_lines
from helia_aot.transforms.gates import merge_dense_sums, merge_gates
from helia_aot.transforms.hoist_pool import hoist_max_pools
from helia_aot.transforms.layer_budgets import set_layer_budgets
from helia_aot.transforms.layer_pairs import fuse_layer_pairs
from helia_aot.transforms.loop_variables import prune_loop_variables
from helia_aot.transforms.lowering import lower_nodes
from helia_aot.transforms.ordering import order_for_memory
from helia_aot.transforms.padding import absorb_padding, drop_padded_copies
from helia_aot.transforms.row_bands import run_peaks_in_bands
from helia_aot.transforms.spectra import fuse_spectra, restore_frames
from helia_aot.transforms.time_distributed import batch_time_steps
from helia_aot.transforms.transposes import cancel_transposes

Pass = Callable[[Graph, RegistryContext], None]

# These undo a converter's detours.
ON_LOAD: Sequence[Pass] = (
    restore_dilation,
    restore_depthwise,
    restore_frames,
    batch_time_steps,
    prune_loop_variables,
    cancel_transposes,
)
BEFORE_EMISSION: Sequence[Pass] = (
    fuse_spectra,
    hoist_max_pools,
    fold_batch_norms,
    merge_dense_sums,
    fuse_float_chains,
    merge_gates,
    fuse_tables,
    fuse_channel_lines,
    fuse_pairs,
    remove_constant_channels,
    lower_nodes,
    absorb_padding,
    fuse_max_pools,
    fuse_look_ups,
    order_for_memory,
    set_layer_budgets,
    run_peaks_in_bands,
    drop_padded_copies,
    set_layer_budgets,  # Again, for the bands.
    fuse_layer_pairs,
)


def run_passes(passes: Sequence[Pass], model: Model, registry: RegistryContext) -> None:
    """A pass may leave behind the nodes that it has replaced, since they are dropped here."""
    for run in passes:
        for graph in model.graphs:
            run(graph, registry)
            graph.nodes = live_nodes(graph.nodes, graph.outputs)
    verify(model)
