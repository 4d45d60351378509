"""Sizes in bytes, and the offsets in either direction that an instruction holds."""

VECTOR_BYTES, WORD, INSTRUCTION_BYTES = 16, 4, 4
# For a vector, by the size of its elements in memory. The offset must be a multiple of that size.
BYTE_REACH, HALFWORD_REACH, WORD_REACH = 127, 254, 508
PAIR_REACH = 1020  # For ldrd and strd.
LDR_REACH = range(-255, 4096)
LOOP_REACH = 4094  # Backwards, for `le`.
