// Maps a section that is longer than the host's object. The argument says which.
#include <stdlib.h>
#include <string.h>

static int global[50];

__attribute__((noinline)) static void map_for_caller(int *given, int count) {
#pragma omp target enter data map(to : given[0 : count]) // BUG caller: variable `local`, which has 200
}

int main(int argc, char **argv) {
  const int count = 48 + argc;
  int local[50] = {0}, *heap = calloc(count, sizeof *heap);
  if (!strcmp(argv[1], "heap")) {
#pragma omp target map(heap[10 : count]) // BUG heap: 40 bytes past; ends with `heap[59]`, and the data with `heap[49]`
    heap[10] = 1;
  } else if (!strcmp(argv[1], "global")) {
#pragma omp target data map(from : global[0 : count + 1]) // BUG global: 4 bytes past; variable `global`, which has 200
    {}
  } else if (!strcmp(argv[1], "local")) {
#pragma omp target map(to : local[0 : count * sizeof(int)]) // BUG local: variable `local`, which has 200
    local[0] = 1;
  } else if (!strcmp(argv[1], "update")) {
#pragma omp target enter data map(to : heap[0 : count])
#pragma omp target update from(heap[1 : count]) // BUG update: `from(heap[1:
  } else {
    map_for_caller(local, count + 1);
  }
  free(heap);
  return 0;
}
