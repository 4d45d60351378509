"""How a tensor's elements lie in memory: dense, row-major, and from a word boundary."""

TENSOR_ALIGNMENT = 4  # Kernels load words from the start of any tensor.
