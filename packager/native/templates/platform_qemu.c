/* Start-up for any Cortex-M or RISC-V core on QEMU, with input and output through semihosting. */
#include "platform.h"

enum { SYS_OPEN = 0x01, SYS_WRITE = 0x05, SYS_READ = 0x06, SYS_EXIT_EXTENDED = 0x20 };
enum { MODE_READ = 0, MODE_WRITE = 4, APPLICATION_EXIT = 0x20026 };
enum { EXIT_STACK_OVERFLOW = 98, EXIT_FAULT = 99 };

typedef struct {
    const uint32_t *load;
    uint32_t *start, *end;
} copy_t;

extern const copy_t __copy_table_start[], __copy_table_end[];
extern uint32_t __bss_start[], __bss_end[], __stack_limit[], __stack_top[];
int main(void);

static uintptr_t s_input, s_output;

static uintptr_t semihost(uint32_t operation, uintptr_t a, uintptr_t b, uintptr_t c)
{
    const uintptr_t arguments[] = {a, b, c};
#ifdef __riscv
    register uintptr_t result __asm("a0") = operation;
    register const uintptr_t *block __asm("a1") = arguments;
    /* QEMU knows these three instructions only if they are uncompressed and in one page. */
    __asm volatile(".balign 16\n .option push\n .option norvc\n"
                   "slli zero, zero, 31\n ebreak\n srai zero, zero, 7\n .option pop"
                   : "+r"(result) : "r"(block) : "memory");
#else
    register uintptr_t result __asm("r0") = operation;
    register const uintptr_t *block __asm("r1") = arguments;
    __asm volatile("bkpt 0xab" : "+r"(result) : "r"(block) : "memory");
#endif
    return result;
}

size_t platform_read(char *buffer, size_t capacity)
{
    const size_t unfilled = semihost(SYS_READ, s_input, (uintptr_t)buffer, capacity);
    return unfilled < capacity ? capacity - unfilled : 0;
}

void platform_write(const char *text, size_t length)
{
    semihost(SYS_WRITE, s_output, (uintptr_t)text, length);
}

__attribute__((noreturn, used)) void platform_exit(uint32_t status)
{
    for (;;) {
        semihost(SYS_EXIT_EXTENDED, APPLICATION_EXIT, status, 0);
    }
}

__attribute__((used)) void platform_start(void)
{
    for (const copy_t *copy = __copy_table_start; copy < __copy_table_end; copy++) {
        const uint32_t *from = copy->load;
        for (volatile uint32_t *to = copy->start; to < copy->end;) {
            *to++ = *from++;
        }
    }
    for (volatile uint32_t *to = __bss_start; to < __bss_end;) {
        *to++ = 0;
    }
    s_input = semihost(SYS_OPEN, (uintptr_t) ":tt", MODE_READ, 3);
    s_output = semihost(SYS_OPEN, (uintptr_t) ":tt", MODE_WRITE, 3);
    platform_exit((uint32_t)main());
}

#ifdef __riscv

__attribute__((used, aligned(4))) void platform_fault(void)
{
    platform_exit(EXIT_FAULT);
}

/* The .insn is `csrw mtvec, t0`, which an assembler for plain RV32IMC does not take by name. */
__attribute__((section(".vectors"), naked, used)) void platform_reset(void)
{
    __asm volatile("la t0, platform_fault\n .insn i SYSTEM, 1, zero, t0, 0x305\n"
                   "la sp, __stack_top\n tail platform_start");
}

#else

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define CCR REGISTER(0xE000ED14)
#define CFSR REGISTER(0xE000ED28)
#define CPACR REGISTER(0xE000ED88)

enum { CCR_UNALIGN_TRP = 1 << 3, CCR_LOW_OVERHEAD_LOOPS = 1 << 19 };
enum { CFSR_STKOF = 1 << 20, CPACR_FPU_AND_HELIUM = 0xF << 20 };

__attribute__((used)) void platform_fault(void)
{
    platform_exit(CFSR & CFSR_STKOF ? EXIT_STACK_OVERFLOW : EXIT_FAULT);
}

/* Lifts the stack's limit first, since an overflow may be the fault. Only Armv8-M has one. */
__attribute__((naked)) static void on_fault(void)
{
#if __ARM_ARCH >= 8
    __asm volatile("movs r0, #0\n msr msplim, r0");
#endif
    __asm volatile("bl platform_fault");
}

void platform_reset(void)
{
#if __ARM_ARCH >= 8
    CCR |= CCR_LOW_OVERHEAD_LOOPS;
    __asm volatile("msr msplim, %0" : : "r"(__stack_limit));
#elif __ARM_ARCH == 6
    CCR |= CCR_UNALIGN_TRP; /* A Cortex-M3 stands in for the Cortex-M0+, and must fault like one. */
#endif
    CPACR |= CPACR_FPU_AND_HELIUM;
    __asm volatile("dsb\n isb" : : : "memory");
    platform_start();
}

/* The other faults are disabled at reset, and so arrive as HardFault. */
__attribute__((section(".vectors"), used)) static const struct {
    uint32_t *stack;
    void (*handlers[3])(void);
} s_vectors = {__stack_top, {platform_reset, on_fault, on_fault}};

#endif
