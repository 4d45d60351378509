"""What the kernels cost, in cycles of the model in timing.py and in bytes of code."""

from dataclasses import replace

from helia_aot.targets.portable.costs import Effort, Gathering, ScalarCosts

COSTS = ScalarCosts(mac_cycles=1, output_cycles=8, byte_cycles=4)

PAIRED_CYCLES = Effort(
    step=1, step_pixel=1, step_channel=1, step_sum=1, round=7, sum=1.2, result=4.5, site=12, call=50
)
PAIRED_CYCLES_ON_BYTES = replace(PAIRED_CYCLES, step_channel=1.75)  # Weights share no halfwords.
PAIRED_CODE = Effort(
    step_pixel=3, step_channel=3.5, step_sum=4, round=16, sum=4, result=14, site=40, call=40
)
# After a unit of odd length, loads are unaligned. The model charges nothing, but silicon does.
PAIRED_GATHERING = Gathering(unit=5, word=5.3, byte=2.2, odd_length=2)

STREAMED_CYCLES = Effort(step=4, step_sum=4, round=6, sum=1, result=5, site=10, call=40)
STREAMED_CYCLES_ON_BYTES = replace(STREAMED_CYCLES, step_sum=5)
STREAMED_CYCLES_DRAINING = replace(STREAMED_CYCLES, round=32)
STREAMED_CODE = Effort(step=10, step_sum=15, round=16, sum=2, result=16, site=30, call=30)

# Each is the cycles for a value of the depth, and then those that do not depend on the depth.
WINOGRAD_PATCH, WINOGRAD_FILTER, WINOGRAD_PRODUCT = (53, 90), (28, 70), (16.3, 110)
WINOGRAD_CODE = 2200
