"""Portable C is tuned to no one core, so only its instructions are counted."""

from helia_aot.targets.timing import Clock

CLOCK = Clock
