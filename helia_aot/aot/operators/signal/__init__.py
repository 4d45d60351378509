"""Fourier transforms, and the operators of TFLite-Micro's Signal library."""
