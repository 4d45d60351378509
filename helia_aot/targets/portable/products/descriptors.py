"""What a convolution's walk is told, and what it tells the routine that multiplies."""

from helia_aot.aot.operators import CTX, Descriptor, KernelHelper
from helia_aot.aot.operators.descriptor import Field

JOB = Descriptor(
    "products",
    "A row of windows, and the weights that multiply each.",
    windows="const void *",
    output="int8_t *",
    sites="uint32_t",
    weights="const int32_t *: A block of channels at a time.",
    biases="const int32_t *: This and the next are unused if each block holds its own.",
    scaling="const int32_t *",
)
GATHER_PARAMETERS = "const int8_t *source, void *strip, uint32_t units"
GATHER_BYTES = KernelHelper("gather_bytes", parameters=GATHER_PARAMETERS)
GATHER_PADDED = KernelHelper(
    "gather_padded",
    parameters="const int8_t *image, uint32_t line, uint32_t column, void *strip, uint32_t units",
)
_PART = Descriptor(
    "conv_part",
    "Equal chunks, one after another along a line.",
    multiply=Field("void (*)(const {prefix}_products_t *)", struct=JOB),
    chunks="uint32_t",
    sites="uint32_t",
    units="uint32_t: To gather for each strip.",
    input_step="uint32_t",
    output_step="uint32_t",
    is_last="uint32_t",
)


def _walk(kind: str, summary: str, gather: str) -> KernelHelper:
    descriptor = Descriptor(
        kind,
        f"{summary} Steps are in bytes.",
        input="const int8_t *",
        output="int8_t *",
        weights="const int32_t *",
        ctx=CTX.field("The strips."),
        gather=gather,
        images="uint32_t",
        image_step="uint32_t",
        last_line="uint32_t: Its offset in an image.",
        line_step="uint32_t",
        pool_step="uint32_t: From one line of output to the next.",
        strip_bytes="uint32_t",
        parts=_PART.field(shape=(3,)),
    )
    return KernelHelper(kind, template="conv_walk", descriptor=descriptor)


WALK = _walk(
    "conv_walk",
    "A convolution with no padding.",
    f"void (*)({GATHER_PARAMETERS}): NULL if the windows are read where they lie.",
)
PADDING_WALK = _walk(
    "padding_walk", "A convolution that pads its strips.", f"void (*)({GATHER_PADDED.parameters})"
)
