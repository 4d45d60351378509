/* Standard input and output, for a program on QEMU or on the host. */
#ifndef PLATFORM_H
#define PLATFORM_H

#include <stddef.h>
#include <stdint.h>

/* Waits for input and gives how much came: 0 when the other end has gone. */
size_t platform_read(char *buffer, size_t capacity);
void platform_write(const char *text, size_t length);

#endif
