// Races that only OpenMP's memory model tells from correct code. With an argument, the program runs the case of that
// name, and each marked line races with itself or with the other that has the same mark. With none, it runs every case
// with its fault repaired.
#include <omp.h>
#include <string.h>

enum { TEAMS = 6, THREADS = 128 };
static int data[THREADS], results[THREADS];

// The last team to take a ticket reads what the others wrote.
static void tickets(int writer_flushes, int reader_flushes) {
  int done = 0, total = 0;
#pragma omp target teams num_teams(TEAMS) map(data, done, total)
#pragma omp parallel num_threads(1)
  {
    int ticket, teams = omp_get_num_teams();
    data[omp_get_team_num()] = teams; // writer reader
    if (writer_flushes) {
#pragma omp flush
    }
#pragma omp atomic capture
    ticket = done++;
    if (reader_flushes) {
#pragma omp flush
    }
    for (int team = 0; ticket == teams - 1 && team < teams; team++) total += data[team]; // writer reader
  }
}

// Every thread writes, and the barrier is the flush before one thread's ticket.
static void tickets_after_barrier(int has_barrier) {
  static int parts[TEAMS * THREADS];
  int done = 0, total = 0;
#pragma omp target teams num_teams(TEAMS) thread_limit(THREADS) map(parts, done, total)
#pragma omp parallel
  {
    int ticket = 0, me = omp_get_thread_num(), teams = omp_get_num_teams();
    parts[omp_get_team_num() * THREADS + me] = me; // others
    if (has_barrier) {
#pragma omp barrier
    }
    if (me == 0) {
#pragma omp atomic capture acq_rel
      ticket = done++;
      for (int i = 0; ticket == teams - 1 && i < teams * THREADS; i++) total += parts[i]; // others
    }
  }
}

// What is written after a release is not published by it.
static void flag(int writes_late) {
  int ready = 0, value = 0, seen = 0;
#pragma omp target teams num_teams(2) thread_limit(1) map(ready, value, seen)
#pragma omp parallel num_threads(1)
  if (omp_get_team_num() == 0) {
    if (!writes_late) value = 1;
#pragma omp flush
#pragma omp atomic write
    ready = 1;
    if (writes_late) value = 2; // late
  } else {
    for (int is_ready = 0; !is_ready;) {
#pragma omp atomic read
      is_ready = ready;
    }
#pragma omp flush
    seen = value; // late
  }
}

static void locks(int threads, int differ) {
  int sum = 0;
#pragma omp target parallel num_threads(threads) map(sum)
  if (omp_get_thread_num() == 1 && differ) {
#pragma omp critical(second)
    sum += 2; // locks wave_locks
  } else if (omp_get_thread_num() == 1 || omp_get_thread_num() == omp_get_num_threads() - 1) {
#pragma omp critical(first)
    sum += 1; // locks wave_locks
  }
}

// A team of one wave has no barrier instructions on AMD GPUs.
static void one_wave(int rounds) {
#pragma omp target teams num_teams(1) thread_limit(8) map(results)
  {
    int slots[8];
#pragma omp parallel num_threads(8)
    for (int round = 0, me = omp_get_thread_num(); round < rounds; round++) {
      slots[me] = me + round;
#pragma omp barrier
      results[me] += slots[omp_get_num_threads() - 1 - me];
#pragma omp barrier
    }
  }
}

static void one_wave_without_barrier(int rounds) {
#pragma omp target teams num_teams(1) thread_limit(8) map(results)
  {
    int slots[8];
#pragma omp parallel num_threads(8)
    for (int round = 0, me = omp_get_thread_num(); round < rounds; round++) {
      slots[me] = me + round; // lanes
      results[me] += slots[omp_get_num_threads() - 1 - me]; // lanes
#pragma omp barrier
    }
  }
}

static void volatiles(int is_atomic) {
  int last = 0;
#pragma omp target teams distribute parallel for num_teams(2) map(last)
  for (int i = 0; i < 2 * THREADS; i++)
    if (is_atomic) {
#pragma omp atomic write
      last = i;
    } else {
      *(volatile int *)&last = i + 1; // volatile
    }
}

// The dynamic schedule's own atomics order no iterations.
static void schedule(int distance) {
#pragma omp target parallel for schedule(dynamic) num_threads(THREADS) map(data)
  for (int i = 0; i < THREADS / 2; i++) data[i] += data[i + distance] + 1; // dynamic
}

#define PRAGMA(text) _Pragma(#text)
#define COUNT_AND_NOTE(count, note, i, is_atomic)                                                                      \
  do {                                                                                                                 \
    PRAGMA(omp atomic write) count = i;                                                                                \
    if (!is_atomic) note = i;                                                                                          \
  } while (0)

static void macros(int is_atomic) {
  int count = 0, note = 0;
#pragma omp target teams distribute parallel for num_teams(2) map(count, note)
  for (int i = 0; i < 2 * THREADS; i++) COUNT_AND_NOTE(count, note, i, is_atomic); // macro
}

// Every thread repeats this serial code once clang has turned the kernel to SPMD mode, but only the first stores.
static void serial_code(int count) {
#pragma omp target teams num_teams(2) thread_limit(THREADS) map(results)
  {
    int sums[THREADS];
#pragma omp parallel for
    for (int i = 0; i < THREADS; i++) sums[i] = i;
    for (int i = 1; i < count; i++) sums[i] += sums[i - 1];
#pragma omp parallel for
    for (int i = 0; i < THREADS / 2; i++) results[2 * i + omp_get_team_num()] = sums[i];
  }
}

int main(int argc, char **argv) {
  const char *name = argc > 1 ? argv[1] : "";
#define IS(case) !strcmp(name, #case)
#define RUNS(case) (argc == 1 || IS(case))
  if (RUNS(writer) || IS(reader)) tickets(!IS(writer), !IS(reader));
  if (RUNS(others)) tickets_after_barrier(!IS(others));
  if (RUNS(late)) flag(IS(late));
  if (RUNS(locks)) locks(THREADS, IS(locks));
  if (RUNS(wave_locks)) locks(4, IS(wave_locks));
  if (RUNS(lanes)) (IS(lanes) ? one_wave_without_barrier : one_wave)(argc + 2);
  if (RUNS(volatile)) volatiles(!IS(volatile));
  if (RUNS(dynamic)) schedule(IS(dynamic) ? 1 : 0);
  if (RUNS(macro)) macros(!IS(macro));
  if (argc == 1) serial_code(argc + 8);
  return 0;
}
