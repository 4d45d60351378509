"""Settles a model, its card and the answers of the user into one recipe."""
