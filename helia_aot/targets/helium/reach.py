"""Sizes in bytes, and the offsets in either direction that a load or a store holds."""

VECTOR_BYTES, WORD = 16, 4
# For a vector, by the size of its elements in memory. The offset must be a multiple of that size.
BYTE_REACH, HALFWORD_REACH, WORD_REACH = 127, 254, 508
PAIR_REACH = 1020  # For ldrd and strd.
LDR_REACH = range(-255, 4096)
