/* Stands in for MicroPython on an emulated core: it copies a module's code into RAM, and calls it
 * with a table of the few runtime functions that it uses. module_file.h holds the file's parts. */
#include <stdint.h>

#include "module_file.h"
#include "replay.h"

typedef struct {
  void *data;
  size_t size;
  int typecode;
} buffer_t;

/* Odd objects are integers, and the others are buffers. */
#define INTEGER(value) ((void *)((intptr_t)(value) * 2 + 1))

static intptr_t to_integer(void *object) { return (intptr_t)object >> 1; }
static void *from_integer(intptr_t value) { return INTEGER(value); }
static void *type_of(void *object) { return object; }
static void call(void) { __builtin_trap(); } /* Only an error calls back into Python. */

static _Bool get_buffer(const buffer_t *object, buffer_t *buffer) {
  *buffer = *object;
  return 1;
}

static void *const runtime[75] = {
    [3] = to_integer, [4] = from_integer, [27] = call, [56] = type_of, [65] = get_buffer,
};

static uint8_t memory[CODE_MISALIGNMENT + sizeof code] __attribute__((aligned(16)));
static uint8_t arena[ARENA_BYTES] __attribute__((aligned(16)));
static float window[WINDOW_VALUES], predicted[CLASSES], dequeued[CLASSES];

static intptr_t native(size_t count, const void **arguments) {
  const uintptr_t entry = (uintptr_t)memory + CODE_MISALIGNMENT + THUMB_BIT;
  return to_integer(((void *(*)(void *, size_t, size_t, const void **))entry)(0, count, 0, arguments));
}

static intptr_t request(int what, const buffer_t *values) {
  return native(values ? 2 : 1, (const void *[]){INTEGER(what), values});
}

int replay_start(void) {
  static const buffer_t buffers[] = {
      {arena, sizeof arena, 'B'},
      {(void *)weights, sizeof weights, 'B'},
      {predicted, sizeof predicted, 'f'},
      {dequeued, sizeof dequeued, 'f'},
  };
  for (size_t i = 0; i < sizeof code; i++) {
    ((volatile uint8_t *)memory)[CODE_MISALIGNMENT + i] = code[i];
  }
  const void *bound[] = {runtime, &buffers[0], &buffers[1], 0, 0, &buffers[2], &buffers[3]};
  return !native(7, bound) || request(START, 0);
}

/* An item is frames and then a window. Its records are the verdicts, and last the prediction. */
int replay_step(void) {
  static float frames[FRAME_VALUES];
  replay_read(frames, sizeof frames);
  replay_read(window, sizeof window);
  request(ENQUEUE, &(buffer_t){frames, sizeof frames, 'f'});
  while (request(DEQUEUE, 0)) {
    replay_begin_record();
    replay_write(dequeued, sizeof dequeued);
  }
  request(PREDICT, &(buffer_t){window, sizeof window, 'f'});
  replay_begin_record();
  replay_write(predicted, sizeof predicted);
  return 0;
}
