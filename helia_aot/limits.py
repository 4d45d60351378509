"""The most that the compiler takes. Each is far above what fits a microcontroller."""

MIB = 1 << 20

MAX_FILE_BYTES = 32 * MIB
MAX_NODES = 20_000  # A subgraph counts once for each node that calls it.
MAX_TENSORS = 60_000
MAX_NESTING = 8  # Of subgraphs.
MAX_RANK = 8
MAX_TENSOR_BYTES = 16 * MIB
MAX_FOLDED_BYTES = 256 * MIB  # Of all the constants that are computed while loading.
MAX_RAM_BYTES = 64 * MIB
MAX_OPEN_ROUNDS = 10_000  # Of a WHILE whose count depends on the data. Then the run fails.
MAX_NESTED_ROUNDS = 1 << 22  # Of a loop's innermost body, in one run of the loop.
