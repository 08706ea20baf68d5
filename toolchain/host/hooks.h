// What the host's code tells wavesim's driver under `wavesim cc --check`. Each executable and shared library has its
// own copy of these files.
#pragma once

#include <stddef.h>

// The driver's functions. `code` is the return address of the call that stands for the access.
struct wavesim_hooks {
  void (*read)(const void *start, size_t size, const void *code);
  void (*write)(const void *start, size_t size, const void *code);
  // Takes a new block of the heap.
  void (*allocate)(const void *start, size_t size);
  // Takes a local variable whose lifetime has ended.
  void (*release)(const void *start, size_t size);
  // Takes a `declare target` variable, with the name of its symbol on the device if the compiler gives that.
  void (*declare)(const void *start, size_t size, const char *symbol);
};

// Null outside wavesim, and when no check needs the hooks.
extern const struct wavesim_hooks *wavesim_hooks __attribute__((visibility("hidden")));

// Looks for the driver. Each instrumented file calls this from a constructor.
void wavesim_start_hooks(void);

// These report an access on behalf of the caller of the function that they are in.
#define READS(start, size) (wavesim_hooks ? wavesim_hooks->read(start, size, __builtin_return_address(0)) : (void)0)
#define WRITES(start, size) (wavesim_hooks ? wavesim_hooks->write(start, size, __builtin_return_address(0)) : (void)0)
