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

typedef struct {
  void *type;
  uint32_t signature;
  void *(*call)(size_t, const void *const *);
} function_t;

enum { PREDICT, RUN, RESET, ENQUEUE, DEQUEUE, FUNCTIONS };
static const function_t *functions[FUNCTIONS];

static void *new_tuple(size_t count, const function_t **items) {
  for (size_t i = 0; i < FUNCTIONS && i < count; i++) {
    functions[i] = items[i];
  }
  return functions;
}

static void *allocate(void) {
  static void *blocks[FUNCTIONS][32];
  static int used;
  return blocks[used++];
}

/* None is entry 0, and so NULL. */
static void *const runtime[82] = {
    [3] = to_integer, [4] = from_integer, [19] = new_tuple,  [27] = call,
    [52] = allocate,  [56] = type_of,     [65] = get_buffer,
};

static uint8_t memory[CODE_MISALIGNMENT + sizeof code] __attribute__((aligned(16)));
static uint8_t arena[ARENA_BYTES] __attribute__((aligned(16)));
static float frames[FRAME_VALUES], window[WINDOW_VALUES], predicted[CLASSES], dequeued[CLASSES];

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
  const void *arguments[] = {runtime, &buffers[0], &buffers[1], 0, 0, 0, &buffers[2], &buffers[3]};
  const uintptr_t entry = (uintptr_t)memory + CODE_MISALIGNMENT + THUMB_BIT;
  return !((void *(*)(void *, size_t, size_t, const void **))entry)(0, 8, 0, arguments);
}

static const buffer_t *invoke(int function, float *values, size_t size) {
  const buffer_t buffer = {values, size, 'f'};
  return functions[function]->call(values != NULL, (const void *[]){&buffer});
}

static int record(const buffer_t *scores) {
  if (scores) {
    replay_begin_record();
    replay_write(scores->data, scores->size);
  }
  return scores != NULL;
}

/* An item is frames and then a window. Its records are the verdicts, and last the prediction. */
int replay_step(void) {
  replay_read(frames, sizeof frames);
  replay_read(window, sizeof window);
  invoke(ENQUEUE, frames, sizeof frames);
  while (record(invoke(DEQUEUE, NULL, 0))) {
  }
  return !record(invoke(PREDICT, window, sizeof window));
}
