// Faults in memory of each origin. A mark gives the words by which its finding names the memory.
#include <omp.h>
#include <stdlib.h>

#pragma omp declare target
int first[8], second[8];
#pragma omp end declare target

struct cell {
  double mass, speed;
};

int main(int argc, char **argv) {
  const int device = omp_get_default_device();
  double *part = calloc(100, sizeof *part), *result = calloc(1, sizeof *result);
  struct cell cells[6][5];
  int *block = omp_target_alloc(40, device);
#pragma omp target map(part[20 : 10])
  part[29 + argc] = 1; // BUG out-of-bounds: `part[30]`, 0 bytes past the end of the 80 bytes of; `map(tofrom: part[20:10])` at; names.c:18
#pragma omp target map(alloc : cells) map(from : result[0 : 1])
  *result = 2 * cells[argc][3].speed; // BUG uninitialized-read: `cells[1][3].speed`; use `map(to: cells)`
#pragma omp target is_device_ptr(block)
  block[9 + argc] = 1; // BUG out-of-bounds: 0 bytes past the end of the 40 bytes of `omp_target_alloc` at; names.c:17
#pragma omp target teams num_teams(2) map(part[20 : 10])
  part[23] = omp_get_team_num(); // BUG data-race: `part[23]`, which is 24 bytes into
#pragma omp target
  {
    second[argc] = 1;
    first[7 + argc] = 1; // BUG out-of-bounds: variable `first`
  }
  omp_target_free(block, device);
#pragma omp target is_device_ptr(block)
  block[2] = 1; // BUG invalid-access: 8 bytes into the 40 bytes of `omp_target_alloc`; freed
  return 0;
}
