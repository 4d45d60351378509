"""Operators that pick the largest values, or the best boxes."""
