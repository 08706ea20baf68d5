// Connects the host's code to wavesim's driver, and defines the functions whose calls the LLVM plugin inserts.
#define _GNU_SOURCE
#include "hooks.h"

#include <dlfcn.h>
#include <stdint.h>

const struct wavesim_hooks *wavesim_hooks;

// An entry of the table of kernels and `declare target` variables, up to LLVM 19 and since.
struct llvm19_entry {
  const void *address;
  const char *symbol;
  size_t size;
  int32_t flags, data;
};
struct llvm20_entry {
  uint64_t reserved;
  uint16_t version, kind;
  uint32_t flags;
  const void *address;
  const char *symbol;
  uint64_t size, data;
  const void *auxiliary;
};
// GCC's table has only variables.
struct gcc_entry {
  const void *address;
  size_t size;
};

// Entries with these flags are `link` variables, which are mapped as any other data is, or indirect functions.
enum { LLVM_LINK = 1, LLVM_INDIRECT = 8 };
#define GCC_LINK ((size_t)1 << 63)

#define OPTIONAL __attribute__((weak, visibility("hidden")))
extern const struct llvm19_entry __start_omp_offloading_entries[] OPTIONAL, __stop_omp_offloading_entries[] OPTIONAL;
extern const struct llvm20_entry __start_llvm_offload_entries[] OPTIONAL, __stop_llvm_offload_entries[] OPTIONAL;
extern const struct gcc_entry __offload_var_table[] OPTIONAL, __offload_vars_end[] OPTIONAL;

static void declare_variables(void) {
  for (const struct llvm19_entry *it = __start_omp_offloading_entries; it < __stop_omp_offloading_entries; it++)
    if (it->size && !(it->flags & (LLVM_LINK | LLVM_INDIRECT)))
      wavesim_hooks->declare(it->address, it->size, it->symbol);
  for (const struct llvm20_entry *it = __start_llvm_offload_entries; it < __stop_llvm_offload_entries; it++)
    if (it->size && !(it->flags & (LLVM_LINK | LLVM_INDIRECT)))
      wavesim_hooks->declare(it->address, it->size, it->symbol);
  for (const struct gcc_entry *it = __offload_var_table; it < __offload_vars_end; it++)
    if (it->size && !(it->size & GCC_LINK)) wavesim_hooks->declare(it->address, it->size, NULL);
}

void wavesim_start_hooks(void) {
  static int has_started;
  if (has_started) return;
  has_started = 1;
  const struct wavesim_hooks *(*connect)(void) = dlsym(RTLD_DEFAULT, "wavesim_host_hooks_v1");
  // The program must not see the error of a failed look-up.
  if (!connect) dlerror();
  wavesim_hooks = connect ? connect() : NULL;
  if (wavesim_hooks) declare_variables();
}

void wavesim_read(const void *start, size_t size) { READS(start, size); }

void wavesim_write(const void *start, size_t size) { WRITES(start, size); }

void wavesim_release(const void *start, size_t size) {
  if (wavesim_hooks) wavesim_hooks->release(start, size);
}
