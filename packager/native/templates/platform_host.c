/* Input and output for an ordinary program. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "platform.h"

static FILE *s_output;

/* Whatever else prints, such as a user's own function, goes to stderr and not into the answers. */
__attribute__((constructor)) static void open_streams(void)
{
#ifdef _WIN32
    _setmode(0, _O_BINARY);
    _setmode(1, _O_BINARY);
#endif
    s_output = fdopen(dup(1), "wb");
    dup2(2, 1);
}

size_t platform_read(char *buffer, size_t capacity)
{
    const long count = read(0, buffer, capacity);
    return count > 0 ? (size_t)count : 0;
}

void platform_write(const char *text, size_t length)
{
    fwrite(text, 1, length, s_output);
    fflush(s_output);
}
