"""Writes a planned model out as C and assembly."""
