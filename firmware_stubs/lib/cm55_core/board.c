#include "board.h"

#ifdef __thumb__

#define SYST_CSR (*(volatile uint32_t *)0xE000E010)
#define SYST_RVR (*(volatile uint32_t *)0xE000E014)
#define SYST_CVR (*(volatile uint32_t *)0xE000E018)

enum { SYSTICK_MASK = 0xFFFFFF, SYSTICK_ON_PROCESSOR_CLOCK = 5 };

extern char __heap_start[], __heap_end[];

__attribute__((section(".fw_identity"), used)) static const char s_identity[] = "virtual board";

uint32_t board_ticks(void)
{
    SYST_RVR = SYSTICK_MASK;
    SYST_CSR = SYSTICK_ON_PROCESSOR_CLOCK;
    return SYST_CVR;
}

/* SysTick counts down at 32 MHz, and under -icount shift=0 an instruction takes 1 ns. The result is
 * the time that these instructions would take at 400 MHz, at one a cycle. */
uint32_t board_microseconds_since(uint32_t ticks)
{
    return ((ticks - SYST_CVR) & SYSTICK_MASK) * 5 / 64;
}

uint32_t board_heap_free(void)
{
    return (uint32_t)(__heap_end - __heap_start);
}

#else
#include <time.h>

uint32_t board_ticks(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint32_t)now.tv_sec * 1000000u + (uint32_t)(now.tv_nsec / 1000);
}

uint32_t board_microseconds_since(uint32_t ticks)
{
    return board_ticks() - ticks;
}

uint32_t board_heap_free(void)
{
    return 0x180000; /* The least that the kit's link allows. */
}

#endif
