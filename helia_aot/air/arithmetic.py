"""Whole-number arithmetic on sizes."""


def ceil_div(value: int, divisor: int) -> int:
    return -(-value // divisor)


def align_up(value: int, alignment: int) -> int:
    return ceil_div(value, alignment) * alignment
