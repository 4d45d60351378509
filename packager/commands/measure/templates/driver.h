/* What the drivers share. Each reads its input, and does its work between the two markers. */
#include "platform.h"

enum { EXIT_INIT_FAILED = 3, EXIT_RUN_FAILED = 4, EXIT_NO_INPUT = 5 };
enum { PAINTED_WORDS = 32768, PAINT = 0x5AC3A55A };

void marker_begin(void);
void marker_end(void);

static inline int read_all(void *data, size_t size)
{
    for (size_t done = 0, got; done < size; done += got) {
        got = platform_read((char *)data + done, size - done);
        if (!got) {
            return 0;
        }
    }
    return 1;
}

/* These two are inlined, so that they use no stack themselves. */
static inline __attribute__((always_inline)) volatile uint32_t *paint_stack(void)
{
    volatile uint32_t *top;
    __asm volatile("mov %0, sp" : "=r"(top));
    for (int i = 1; i <= PAINTED_WORDS; i++) {
        top[-i] = PAINT;
    }
    return top;
}

static inline __attribute__((always_inline)) uint32_t stack_used(volatile uint32_t *top)
{
    int words = PAINTED_WORDS;
    while (words && top[-words] == PAINT) {
        words--;
    }
    return 4u * words;
}
