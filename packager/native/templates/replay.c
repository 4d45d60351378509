#include "replay.h"

#include "platform.h"

enum { EXIT_START_FAILED = 3, EXIT_STEP_FAILED = 4 };

static uint32_t item;
static int input_ended;

/* Each semihosting call stops the emulator, so they are few and large. */
static char input[8192], output[8192];
static size_t input_used, input_size, output_size;

static void flush(void)
{
    platform_write(output, output_size);
    output_size = 0;
}

void replay_read(void *data, size_t size)
{
    for (char *byte = data; size--; *byte++ = input[input_used++]) {
        if (input_used >= input_size) {
            input_size = platform_read(input, sizeof input);
            input_used = 0;
            input_ended = !input_size;
        }
    }
}

void replay_write(const void *data, size_t size)
{
    for (const char *byte = data; size--; output[output_size++] = *byte++) {
        if (output_size == sizeof output) {
            flush();
        }
    }
}

void replay_begin_record(void)
{
    replay_write(&item, sizeof item);
}

int main(void)
{
    if (replay_start()) {
        return EXIT_START_FAILED;
    }
    for (;;) {
        uint32_t count;
        replay_read(&count, sizeof count);
        if (input_ended) {
            return 0;
        }
        for (item = 0; item < count; item++) {
            if (replay_step()) {
                return EXIT_STEP_FAILED;
            }
        }
        item = UINT32_MAX;
        replay_begin_record();
        flush();
    }
}
