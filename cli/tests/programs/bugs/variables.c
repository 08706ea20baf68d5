// Overruns from one variable into the next. With an argument, the program has the bug of that name.
#include <omp.h>
#include <string.h>

#pragma omp declare target
int first[16], second[16], third[16];

static inline void put(int index) {
  second[index] = index; // global
}
#pragma omp end declare target

int main(int argc, char **argv) {
  const char *bug = argc > 1 ? argv[1] : "";
  int count = 16 + !strcmp(bug, "global"), shift = !strcmp(bug, "lds"), sum = 0;
#pragma omp target parallel for
  for (int i = 0; i < count; i++) {
    first[i % 16] = third[i % 16];
    put(i);
  }
#ifdef __clang__
#pragma omp target teams num_teams(1) thread_limit(128) map(sum)
  {
    int left[8], middle[8], right[8];
#pragma omp allocate(left, middle, right) allocator(omp_pteam_mem_alloc)
#pragma omp parallel for
    for (int i = 0; i < 8; i++) left[i] = middle[i] = right[i] = i * count;
#pragma omp parallel for reduction(+ : sum)
    for (int i = 0; i < 8; i++) {
      sum += left[7 - i] * right[i / 2];
      sum += middle[i + shift]; // lds
    }
  }
#endif
  return sum + shift < 0;
}
