"""What compiled code costs: its linked size, and its cycles on an emulated Cortex-M55."""
