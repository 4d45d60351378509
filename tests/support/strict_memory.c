/* A QEMU plugin that stops at what QEMU forgives and silicon does not: a Helium access that is not
 * aligned to its element, or any access just outside one of the module's arrays.
 * Arguments: object=START:END for each array. The linker script leaves a gap round each.
 * aligned=always holds every access to its alignment, for RISC-V. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct tb;
struct insn;
typedef void (*on_access_t)(unsigned, uint32_t, uint64_t, void *);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t, void (*)(uint64_t, struct tb *));
void qemu_plugin_register_vcpu_mem_cb(struct insn *, on_access_t, int, int, void *);
size_t qemu_plugin_tb_n_insns(const struct tb *);
struct insn *qemu_plugin_tb_get_insn(const struct tb *, size_t);
uint64_t qemu_plugin_insn_vaddr(const struct insn *);
void *qemu_plugin_insn_haddr(const struct insn *);
unsigned qemu_plugin_mem_size_shift(uint32_t);
int qemu_plugin_version = API_VERSION;

enum { GAP = 0x10000, READS_AND_WRITES = 3, IS_VECTOR = 1, MOST_OBJECTS = 8 };
static uint64_t starts[MOST_OBJECTS], ends[MOST_OBJECTS];
static int objects, always_aligned;

static void stop(const char *what, uint64_t address, uintptr_t pc) {
  fprintf(stderr, "%s access to %#" PRIx64 " at pc %#" PRIxPTR "\n", what, address, pc & ~IS_VECTOR);
  _Exit(97);
}

static void on_access(unsigned cpu, uint32_t info, uint64_t address, void *data) {
  const uintptr_t pc = (uintptr_t)data, size = 1u << qemu_plugin_mem_size_shift(info);
  if ((pc & IS_VECTOR || always_aligned) && address % (size < 4 ? size : 4)) stop("unaligned", address, pc);
  for (int i = 0; i < objects; i++) {
    const int near = address + GAP >= starts[i] && address < ends[i] + GAP;
    if (near && (address < starts[i] || address + size > ends[i])) stop("stray", address, pc);
  }
}

static void on_translate(uint64_t id, struct tb *tb) {
  for (size_t i = 0; i < qemu_plugin_tb_n_insns(tb); i++) {
    struct insn *insn = qemu_plugin_tb_get_insn(tb, i);
    const int is_vector = (*(const uint16_t *)qemu_plugin_insn_haddr(insn) & 0xEE00) == 0xEC00;
    const uintptr_t data = qemu_plugin_insn_vaddr(insn) | (is_vector ? IS_VECTOR : 0);
    qemu_plugin_register_vcpu_mem_cb(insn, on_access, 0, READS_AND_WRITES, (void *)data);
  }
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv) {
  for (int i = 0; i < argc && objects < MOST_OBJECTS; i++) {
    always_aligned |= !strcmp(argv[i], "aligned=always");
    objects += sscanf(argv[i], "object=%" SCNu64 ":%" SCNu64, &starts[objects], &ends[objects]) == 2;
  }
  qemu_plugin_register_vcpu_tb_trans_cb(id, on_translate);
  return 0;
}
