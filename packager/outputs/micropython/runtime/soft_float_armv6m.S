/* The usual cases of float add and multiply on a Cortex-M0, where compiled C spills registers and
 * takes twice as long. Zeros, subnormals, infinities and NaN go on to soft_float.c. */
    .syntax unified
    .thumb
    .section .text.soft_float_armv6m, "ax", %progbits
    .global __aeabi_fadd, __aeabi_fsub, __aeabi_fmul

/* The 24 bits of the mantissa, with their leading one at bit 31 - `down`. `top` holds bit 31. */
.macro MANTISSA x, top, down
    lsls \x, #8
    orrs \x, \top
    lsrs \x, #\down
.endm

/* r0 has its leading one at bit 31, and `head` the sign and the exponent less one. The Z flag is
 * set if no bit follows the first that is dropped. */
.macro ROUND head, return:vararg
    beq 1f
    lsrs r0, #8
    adcs r0, \head
    \return
1:  lsrs r0, #8
    bcc 2f
    adds r0, #1 /* A tie goes to the even neighbour. */
    lsrs r0, #1
    lsls r0, #1
2:  adds r0, \head
    \return
.endm

    .thumb_func
__aeabi_fsub:
    movs r2, #1
    lsls r2, #31
    eors r1, r2
    .thumb_func
__aeabi_fadd:
    push {r4, lr}
    movs r4, r0
    eors r4, r1 /* Its sign shows a subtraction. */
    lsls r2, r0, #1
    lsls r3, r1, #1
    cmp r2, r3
    bhs .Llarger_first
    eors r0, r4
    eors r1, r4
    movs r2, r3
    lsls r3, r1, #1
.Llarger_first:
    lsrs r3, #24
    beq .Ladd_slowly
    lsrs r2, #24
    subs r3, r2, r3
    subs r2, #26 /* From this exponent up, no difference is subnormal. */
    cmp r2, #254 - 26
    bhs .Ladd_slowly
    cmp r3, #25 /* Further apart, the smaller changes nothing. */
    bhi .Ladded
    mov r12, r4
    lsrs r2, r0, #23
    movs r4, #1
    lsls r4, #31
    MANTISSA r0, r4, 1
    MANTISSA r1, r4, 1
    movs r4, r1
    lsrs r4, r3
    lsls r4, r3
    subs r4, r1, r4
    lsrs r1, r3
    subs r3, r4, #1
    sbcs r4, r3 /* 1 if the shift lost any bit. */
    orrs r1, r4
    mov r4, r12
    cmp r4, #0
    bmi .Lsubtract
    adds r0, r1
    bmi .Lnormalised
.Lnormalise:
    subs r2, #1
    lsls r0, #1
    bpl .Lnormalise
.Lnormalised:
    lsls r2, #23
    lsls r1, r0, #25
    ROUND r2, pop {r4, pc}
.Lsubtract:
    subs r0, r1
    bne .Lnormalise
    pop {r4, pc}
.Ladd_slowly:
    bl __addsf3
.Ladded:
    pop {r4, pc}

    .thumb_func
__aeabi_fmul:
    lsls r2, r0, #1
    lsrs r2, #24
    subs r2, #1
    cmp r2, #254
    bhs .Lmultiply_slowly
    lsls r3, r1, #1
    lsrs r3, #24
    subs r3, #1
    cmp r3, #254
    bhs .Lmultiply_slowly
    adds r2, r3
    subs r2, #126
    cmp r2, #253
    bhs .Lmultiply_slowly
    lsls r2, #23
    movs r3, r0
    eors r3, r1
    lsrs r3, #31
    lsls r3, #31
    adds r2, r3
    mov r12, r2
    movs r3, #1
    lsls r3, #31
    MANTISSA r0, r3, 8
    MANTISSA r1, r3, 8
    uxtb r2, r0 /* As `product` in soft_float.c does it. */
    muls r2, r1
    lsrs r0, #8
    uxtb r3, r1
    muls r3, r0
    lsrs r1, #8
    muls r0, r1
    lsrs r1, r2, #8
    adds r3, r1
    orrs r2, r3
    lsls r2, #24 /* Not zero if any bit lies below the top 32. */
    lsrs r3, #8
    movs r1, #1
    lsls r1, #23
    adds r0, r3
    bmi .Lat_least_two
    lsls r0, #1
    movs r1, #0
.Lat_least_two:
    add r1, r12
    lsls r3, r0, #25
    orrs r3, r2
    ROUND r1, bx lr
.Lmultiply_slowly:
    push {r4, lr}
    bl __mulsf3
    pop {r4, pc}
