// The functions whose calls GCC's -fsanitize=thread inserts. They stand in for ThreadSanitizer's runtime, and only
// report each access.
#include "hooks.h"

#include <stdbool.h>
#include <stdint.h>

void __tsan_init(void) { wavesim_start_hooks(); }

void __tsan_read_range(const void *start, size_t size) { READS(start, size); }

void __tsan_write_range(const void *start, size_t size) { WRITES(start, size); }

void __tsan_vptr_update(void *const *pointer, const void *table) { WRITES(pointer, sizeof *pointer); }

#define ACCESSES(size)                                                                                                 \
  void __tsan_read##size(const void *start) { READS(start, size); }                                                    \
  void __tsan_write##size(const void *start) { WRITES(start, size); }
ACCESSES(1)
ACCESSES(2)
ACCESSES(4)
ACCESSES(8)
ACCESSES(16)

// GCC replaces each atomic operation with a call. Here they are all sequentially consistent, which satisfies any order.
void __tsan_atomic_thread_fence(int order) { __sync_synchronize(); }

void __tsan_atomic_signal_fence(int order) {}

// Defines a function that replaces the value `old` with `new_value`, and gives the old one.
#define UPDATE(bits, type, name, reads, new_value)                                                                     \
  type __tsan_atomic##bits##_##name(type *place, type value, int order) {                                              \
    if (reads) READS(place, sizeof *place);                                                                            \
    WRITES(place, sizeof *place);                                                                                      \
    type old;                                                                                                          \
    do old = *(volatile type *)place;                                                                                  \
    while (!__sync_bool_compare_and_swap(place, old, (type)(new_value)));                                              \
    return old;                                                                                                        \
  }

#define COMPARE_EXCHANGE(bits, type, strength)                                                                         \
  bool __tsan_atomic##bits##_compare_exchange_##strength(type *place, type *expected, type value, int success,         \
                                                         int failure) {                                                \
    READS(place, sizeof *place);                                                                                       \
    const type wanted = *expected, old = __sync_val_compare_and_swap(place, wanted, value);                            \
    if (old == wanted)                                                                                                 \
      WRITES(place, sizeof *place);                                                                                    \
    else                                                                                                               \
      *expected = old;                                                                                                 \
    return old == wanted;                                                                                              \
  }

#define ATOMICS(bits, type, load)                                                                                      \
  type __tsan_atomic##bits##_load(type *place, int order) {                                                            \
    READS(place, sizeof *place);                                                                                       \
    return load;                                                                                                       \
  }                                                                                                                    \
  UPDATE(bits, type, store, false, value)                                                                              \
  UPDATE(bits, type, exchange, true, value)                                                                            \
  UPDATE(bits, type, fetch_add, true, old + value)                                                                     \
  UPDATE(bits, type, fetch_sub, true, old - value)                                                                     \
  UPDATE(bits, type, fetch_and, true, (old & value))                                                                   \
  UPDATE(bits, type, fetch_or, true, old | value)                                                                      \
  UPDATE(bits, type, fetch_xor, true, old ^ value)                                                                     \
  UPDATE(bits, type, fetch_nand, true, ~(old & value))                                                                 \
  COMPARE_EXCHANGE(bits, type, strong)                                                                                 \
  COMPARE_EXCHANGE(bits, type, weak)
ATOMICS(8, uint8_t, __atomic_load_n(place, __ATOMIC_SEQ_CST))
ATOMICS(16, uint16_t, __atomic_load_n(place, __ATOMIC_SEQ_CST))
ATOMICS(32, uint32_t, __atomic_load_n(place, __ATOMIC_SEQ_CST))
ATOMICS(64, uint64_t, __atomic_load_n(place, __ATOMIC_SEQ_CST))
ATOMICS(128, unsigned __int128, __sync_val_compare_and_swap(place, 0, 0))
