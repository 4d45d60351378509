/* A program that answers requests on its standard input.
 *
 * A request is a count and that many items. The answer is any number of records, each the index of
 * an item and what that item gave, and then the index 0xFFFFFFFF. Numbers are uint32. */
#ifndef REPLAY_H
#define REPLAY_H

#include <stddef.h>
#include <stdint.h>

/* What is under test supplies these. Both give 0 on success. A step reads one item. */
int replay_start(void);
int replay_step(void);

void replay_read(void *data, size_t size);
void replay_begin_record(void);
void replay_write(const void *data, size_t size);

#endif
