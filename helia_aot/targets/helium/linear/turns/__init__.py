"""Convolution loops whose every *turn* makes many pixels of one or two channels, as straight code.

A dot product leaves one slot for another instruction. Loads fill all of them in `conv/`, whose
tiles are small. Here the weights stay in registers from pixel to pixel, and neighbours share their
input, so there are slots left in which to requantise.
"""
