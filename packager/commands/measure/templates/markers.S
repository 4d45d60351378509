/* The addresses that count_blocks.c watches for. Each only returns. */
    .syntax unified
    .thumb
    .text

.macro FUNCTION name
    .global \name
    .type \name, %function
\name:
.endm

FUNCTION marker_begin
    bx lr
FUNCTION marker_end
    bx lr

/* Returns by way of the mark of layer r0. */
FUNCTION marker_layer
    lsls r0, r0, #1
    add pc, r0
    nop
FUNCTION marker_marks
    .rept LAYERS
    bx lr
    .endr
