"""Orders Helium instructions so that the core's pipes overlap.

A kernel is written in dataflow order. Scheduling follows registers, P0 and the flags, and keeps
stores in order. It does not follow memory: a block must not load what it stores, except at `[sp]`.
A block has no labels or branches, and instructions joined by ";" stay together.
"""
