/* Runs the entries that batch.h lists, with junk wherever the arena holds no input.
 * An item is an entry's index, the run's number and the inputs. Its record is the outputs. */
#include "replay.h"

typedef struct {
  int32_t (*run)(void);
  void *(*input)(int);
  const void *(*output)(int);
  uint32_t extent; /* The entry may write the arena up to here. */
  const int32_t *input_bytes, *output_bytes; /* Each list ends with -1. */
} entry_t;

#include "batch.h"

/* All ones is a NaN, which spreads through any float that is wrongly computed from it. */
static uint8_t junk(uint32_t run, uint32_t i) { return run & 1 ? (i * 2654435761u) >> 24 : 0xFF; }

int replay_start(void) { return 0; }

int replay_step(void) {
  uint32_t index, run;
  replay_read(&index, sizeof index);
  replay_read(&run, sizeof run);
  const entry_t *entry = &entries[index];
  if (run == 0 && t_model_init()) return 1;
  const uint32_t watched = entry->extent + 256 < ARENA_BYTES ? entry->extent + 256 : ARENA_BYTES;
  for (uint32_t i = 0; i < watched; i++) t_arena[i] = junk(run, i);
  for (int i = 0; entry->input_bytes[i] >= 0; i++) replay_read(entry->input(i), entry->input_bytes[i]);
  if (entry->run()) return 1;
  for (uint32_t i = entry->extent; i < watched; i++) {
    if (t_arena[i] != junk(run, i)) return 0; /* No record: it wrote beyond its tensors. */
  }
  replay_begin_record();
  for (int i = 0; entry->output_bytes[i] >= 0; i++) replay_write(entry->output(i), entry->output_bytes[i]);
  return 0;
}
