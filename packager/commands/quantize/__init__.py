"""Turns a float model into a full int8 one, and measures what that gains and loses."""
