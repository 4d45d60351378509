"""What the kernels cost, in cycles of the model in timing.py and in bytes of code."""

from dataclasses import replace

from helia_aot.targets.portable.costs import Effort, Gathering, ScalarCosts

# The loop over a copy's blocks divides, which takes a library routine here.
COSTS = ScalarCosts(mac_cycles=3, output_cycles=25, byte_cycles=8, copy_blocks_code=700)

DOTTED_CYCLES = Effort(step=3, step_sum=4.5, round=7, sum=2, result=17, site=16, call=70)
DOTTED_CODE = Effort(step=4, step_sum=7, round=16, sum=4, result=42, site=50, call=50)
DOTTED_GATHERING = Gathering(unit=5, word=14, byte=5)

_BUSY_SHARE = 0.55  # Of the values after a ReLU, those that are not 0. Networks have 0.4 to 0.6.
STACKED_CYCLES = Effort(step=5, step_sum=3.35, round=8, sum=9, result=19, site=16, call=70)
STACKED_CYCLES_SKIPPING = replace(STACKED_CYCLES, step_sum=_BUSY_SHARE * STACKED_CYCLES.step_sum)
STACKED_CODE = Effort(step=10, step_sum=6, round=16, sum=14, result=42, site=50, call=50)
