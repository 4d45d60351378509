/* For platform_qemu.c on mps3-an547, with room for any model. QEMU loads each section in place. */
MEMORY {
    ITCM (rx) : ORIGIN = 0x00000000, LENGTH = 512K
    DDR (rwx) : ORIGIN = 0x60000000, LENGTH = 256M
}

SECTIONS {
    .vectors : { KEEP(*(.vectors)) } > ITCM
    .text : { *(.text .text.*) } > DDR
    .rodata : { *(.rodata .rodata.*) } > DDR
    .ml_weights : { *(.ml_weights) } > DDR
    .data : { *(.data .data.*) } > DDR
    .bss (NOLOAD) : ALIGN(4) {
        __bss_start = .;
        *(.bss .bss.* COMMON)
        __bss_end = .;
    } > DDR
    /DISCARD/ : { *(.ARM.exidx* .ARM.extab*) }
}

__copy_table_start = 0;
__copy_table_end = 0;
__heap_start = 0;
__heap_end = 0;
__stack_top = ORIGIN(DDR) + LENGTH(DDR);
__stack_limit = __stack_top - 1M;

/* A pack calls the engine, and perhaps the NPU's driver, whose sizes are not the pack's. */
PROVIDE(ai_engine_register = ORIGIN(DDR) + 1);
PROVIDE(mtb_ml_init = ORIGIN(DDR) + 1);
PROVIDE(mtb_ml_deinit = ORIGIN(DDR) + 1);
PROVIDE(ethosu_reserve_driver = ORIGIN(DDR) + 1);
PROVIDE(ethosu_invoke_v3 = ORIGIN(DDR) + 1);
PROVIDE(ethosu_release_driver = ORIGIN(DDR) + 1);
