/* The clock and the heap, on QEMU's Cortex-M55 or on the host. */
#ifndef BOARD_H
#define BOARD_H

#include <stdint.h>

uint32_t board_ticks(void);
uint32_t board_microseconds_since(uint32_t ticks);
uint32_t board_heap_free(void);

#endif
