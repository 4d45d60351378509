/* A QEMU plugin that counts the blocks that run between two addresses.
 *
 * A block is counted together with the block before it, which gives the pipeline's state, and the
 * address after it, which tells whether its last branch was taken. Each call of a layer's mark, and
 * the end, writes the counts so far as lines of "label before block next count". The label is the
 * layer's index, or -1 at the end.
 *
 * Arguments: begin=ADDRESS end=ADDRESS marks=ADDRESS layers=COUNT. It writes counts.txt. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* Not every distribution ships qemu-plugin.h. */
struct tb;
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t, void (*)(uint64_t, struct tb *));
void qemu_plugin_register_vcpu_tb_exec_cb(struct tb *, void (*)(unsigned, void *), int, void *);
uint64_t qemu_plugin_tb_vaddr(const struct tb *);
size_t qemu_plugin_tb_n_insns(const struct tb *);
int qemu_plugin_version = API_VERSION;

enum { SLOT_BITS = 18, SLOTS = 1 << SLOT_BITS, MARK_BYTES = 2 };

/* A block has its number of instructions in the high word, and its address in the low one. */
typedef struct {
    uint64_t before, block, count;
    uint32_t next;
} slot_t;

static slot_t table[SLOTS], *used[SLOTS];
static size_t used_count;
static uint64_t before, block;
static uint32_t begin, end, marks, layers;
static int counting;
static FILE *out;

static void count(uint32_t next)
{
    const uint64_t hash = ((before * 1000003 + block) * 1000003 + next) * 0x9E3779B97F4A7C15u;
    for (size_t i = hash >> (64 - SLOT_BITS);; i = (i + 1) % SLOTS) {
        slot_t *slot = &table[i];
        if (!slot->count) {
            if (used_count == SLOTS - 1) {
                fputs("too many distinct blocks\n", stderr);
                exit(1);
            }
            *slot = (slot_t){before, block, 0, next};
            used[used_count++] = slot;
        }
        if (slot->before == before && slot->block == block && slot->next == next) {
            slot->count++;
            return;
        }
    }
}

static void write_counts(int label)
{
    while (used_count) {
        slot_t *slot = used[--used_count];
        fprintf(out, "%d %" PRIu64 " %" PRIu64 " %" PRIu32 " %" PRIu64 "\n", label, slot->before,
                slot->block, slot->next, slot->count);
        slot->count = 0;
    }
}

static void on_execute(unsigned cpu, void *data)
{
    (void)cpu;
    const uint32_t address = (uint32_t)(uintptr_t)data;
    if (counting) {
        count(address);
        if (address - marks < layers * MARK_BYTES) {
            write_counts((int)((address - marks) / MARK_BYTES));
        } else if (address == end) {
            write_counts(-1);
            fflush(out);
        }
    }
    counting = address == begin || (counting && address != end);
    before = block;
    block = (uintptr_t)data;
}

static void on_translate(uint64_t id, struct tb *tb)
{
    (void)id;
    const uint64_t packed = (uint64_t)qemu_plugin_tb_n_insns(tb) << 32 | qemu_plugin_tb_vaddr(tb);
    qemu_plugin_register_vcpu_tb_exec_cb(tb, on_execute, 0, (void *)(uintptr_t)packed);
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv)
{
    (void)info;
    for (int i = 0; i < argc; i++) {
        sscanf(argv[i], "begin=%" SCNu32, &begin);
        sscanf(argv[i], "end=%" SCNu32, &end);
        sscanf(argv[i], "marks=%" SCNu32, &marks);
        sscanf(argv[i], "layers=%" SCNu32, &layers);
    }
    qemu_plugin_register_vcpu_tb_trans_cb(id, on_translate);
    out = fopen("counts.txt", "w");
    return !out;
}
