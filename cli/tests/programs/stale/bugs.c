// Each function lacks a copy. `READ name` marks a stale read, and gives words of its finding after a colon. `WRITE name`
// marks the write that the read misses.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 64 };

static volatile double sink;

static void no_update(void) {
  double weights[N], sum = 0;
  for (int i = 0; i < N; i++) weights[i] = 1;
#pragma omp target enter data map(to : weights)
  weights[9] = 2; // WRITE weights
#pragma omp target teams distribute parallel for reduction(+ : sum) map(to : weights)
  for (int i = 0; i < N; i++) {
    sum += weights[i]; // READ weights: `weights[9]`; `#pragma omp target update to(weights)`
  }
#pragma omp target exit data map(delete : weights)
  sink = sum;
}

static void not_copied_back(void) {
  int *squares = calloc(N, sizeof *squares);
#pragma omp target teams distribute parallel for map(to : squares[0 : 64])
  for (int i = 0; i < N; i++) {
    squares[i] = i * i; // WRITE squares
  }
  // The same old values go to the device again.
#pragma omp target map(to : squares[0 : 64])
  {}
  sink = squares[30]; // READ squares: `squares[30]`; `map(tofrom: squares[0:64])`
  free(squares);
}

static void read_inside_data_region(void) {
  float *inner = calloc(N, sizeof *inner);
#pragma omp target data map(tofrom : inner[8 : 40])
  {
#pragma omp target map(from : inner[8 : 40])
    inner[20] = 5; // WRITE inner
    sink = inner[19];
    sink = inner[20]; // READ inner: `inner[20]`, which is 48 bytes into; target update from(inner[8:40])
  }
  sink = inner[20];
  free(inner);
}

static void update_too_short(void) {
  int half[N] = {0}, copy[N];
#pragma omp target data map(to : half) map(from : copy)
  {
    for (int i = 0; i < N; i++) half[i] = 1; // WRITE half
#pragma omp target update to(half[0 : N - 1])
#pragma omp target teams distribute parallel for
    for (int i = 0; i < N; i++) {
      copy[i] = half[i]; // READ half: `half[63]`
    }
  }
  sink = copy[1];
}

#pragma omp declare target
int scale = 1;
double table[4][8];
#pragma omp end declare target

static void declared(void) {
  int result;
#pragma omp target map(from : result)
  {
    result = 3 * scale; // READ scale: `declare target` variable `scale`
    table[2][5] = 1;    // WRITE table
  }
  sink = result;
  sink = table[2][5]; // READ table: `table[2][5]`; target update from(table)
}

struct grid {
  int cells;
  double step, *values;
};

static void members(void) {
  struct grid grid = {N, 0.5, calloc(N, sizeof(double))};
#pragma omp target enter data map(to : grid, grid.values[0 : N])
  grid.step = 0.25; // WRITE step
#pragma omp target
  {
    grid.values[2] = 1 + grid.step; // READ step: `grid.step`
    grid.values[3] = 1;             // WRITE values
  }
  sink = grid.values[3]; // READ values: `grid.values[3]`
#pragma omp target exit data map(delete : grid.values[0 : N])
#pragma omp target exit data map(delete : grid)
  free(grid.values);
}

// The host's write leaves its own copy as it was.
static void reset_on_host_only(void) {
  int total = 0;
#pragma omp target data map(to : total)
  for (int round = 0; round < 2; round++) {
    total = 0; // WRITE total
#pragma omp target map(total)
    total += 5; // READ total: `total`
  }
}

static void through_the_c_library(void) {
  char *text = calloc(N, 1), *bytes = calloc(N, 1), *kept = calloc(N, 1), *loaded = calloc(N, 1), first[2];
  char contents[] = "from a file", copy[N];
  volatile size_t size = N;
#pragma omp target data map(to : text[0 : N], bytes[0 : N], kept[0 : N], loaded[0 : N])
  {
    memset(bytes, 7, size); // WRITE bytes
    FILE *file = fmemopen(contents, sizeof contents, "r");
    sink = fread(loaded, 1, 8, file); // WRITE loaded
    fclose(file);
#pragma omp target map(from : first)
    {
      first[0] = bytes[5] + 1;  // READ bytes: `bytes[5]`
      first[1] = loaded[2] + 1; // READ loaded: `loaded[2]`
      text[0] = 'a';            // WRITE text
      kept[33] = 1;             // WRITE kept
    }
  }
  printf("%.1f [%s]\n", 1.0, text); // READ text: `text[0]`
  memcpy(copy, kept, size);         // READ kept: `kept[33]`
  sink = copy[33] + first[0];
  free(text), free(bytes), free(kept), free(loaded);
}

// No instrumented code makes this write.
static void through_another_library(void) {
  int parsed[4] = {0}, result;
#pragma omp target data map(to : parsed)
  {
    sscanf("17", "%d", &parsed[1]);
#pragma omp target map(from : result)
    result = parsed[1] + 1; // READ parsed: `parsed[1]`; reports no writes
  }
  sink = result;
}

static void host_threads_and_nowait(void) {
  static int shared[N], late[N];
#pragma omp target enter data map(to : shared, late)
#pragma omp parallel for num_threads(2)
  for (int i = 0; i < N; i++) {
    shared[i] = 3; // WRITE shared
  }
#pragma omp target nowait
  {
    late[7] = 2 * shared[N - 1]; // READ shared: `shared[63]`
    late[9] = 1;                 // WRITE late
  }
#pragma omp taskwait
  sink = late[7];
  sink = late[9]; // READ late: `late[9]`
#pragma omp target exit data map(delete : shared, late)
}

static void on_two_devices(void) {
  int both[N] = {0}, results[2];
  for (int device = 0; device < 2; device++) {
#pragma omp target enter data map(to : both) device(device)
  }
  both[4] = 1; // WRITE both
#pragma omp target update to(both) device(0)
#pragma omp target map(from : results[0 : 1]) device(0)
  results[0] = both[4] + 1;
#pragma omp target map(from : results[1 : 1]) device(1)
  results[1] = both[4] + 1; // READ both: `both[4]`
  for (int device = 0; device < 2; device++) {
#pragma omp target exit data map(delete : both) device(device)
  }
  sink = results[0] + results[1];
}

int main(void) {
  // This comes before the first construct, and so before a device may have its copy.
  scale = 4; // WRITE scale
  no_update();
  not_copied_back();
  read_inside_data_region();
  update_too_short();
  declared();
  members();
  reset_on_host_only();
  through_the_c_library();
  through_another_library();
  host_threads_and_nowait();
  on_two_devices();
  return 0;
}
