"""Wraps a model in the four-function contract that the engine calls."""
