// In each function the two copies of some data differ, but nothing uses the older value.
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <omp.h>
#include <vector>

enum { N = 256 };

static volatile double sink;

static void scratch_is_overwritten_on_both_sides() {
  int scratch[N], out[N];
  for (int i = 0; i < N; i++) scratch[i] = i;
#pragma omp target data map(to : scratch) map(from : out)
  {
    for (int i = 0; i < N; i++) scratch[i] = -1;
#pragma omp target teams distribute parallel for
    for (int i = 0; i < N; i++) scratch[i] = 7, out[i] = scratch[i];
  }
  std::memset(scratch, 0, sizeof scratch);
  for (int i = 0; i < N; i++) sink = scratch[i] + out[i];
}

static void equal_values_are_written() {
  std::vector<double> ones(N, 1);
  double *data = ones.data();
#pragma omp target data map(to : data[0 : N])
  {
    for (double &one : ones) one = 2;
    for (double &one : ones) one = 1;
#pragma omp target teams distribute parallel for
    for (int i = 0; i < N; i++) data[i] *= data[i];
  }
  for (double one : ones) sink = one;
}

struct alignas(16) Particle {
  float x, y, z, on_host;
};

// A compiler may load all four members at once, and may load a value before its condition.
static void neighbours_are_loaded_but_not_used(bool use_it) {
  Particle particles[N] = {};
  float lengths[N];
#pragma omp target data map(to : particles) map(from : lengths)
  {
    for (Particle &particle : particles) particle.on_host = 9;
#pragma omp target teams distribute parallel for
    for (int i = 0; i < N; i++) {
      lengths[i] = particles[i].x + particles[i].y + particles[i].z + (use_it ? particles[i].on_host : 0);
      particles[i].y = 4;
    }
  }
  for (const Particle &particle : particles) sink = use_it ? particle.y : particle.x;
  for (const Particle copy : particles) sink = copy.x + copy.on_host;
}

struct List {
  int count;
  int *items;
};

static void pointers_are_attached() {
  int *items = new int[N]();
  List list = {N, items};
#pragma omp target enter data map(to : list, list.items[0 : N])
  list.items = items;
#pragma omp target
  list.items[1] = list.count;
#pragma omp target update from(list.items[0 : N])
  sink = list.items[1];
#pragma omp target exit data map(delete : list.items[0 : N])
#pragma omp target exit data map(delete : list)
  delete[] items;
}

static void freed_memory_is_reused() {
  for (int round = 0; round < 3; round++) {
    int *block = static_cast<int *>(std::calloc(N * N, sizeof(int)));
    for (int i = 0; i < N * N; i += 61) sink = block[i];
#pragma omp target teams distribute parallel for map(to : block[0 : N * N])
    for (int i = 0; i < N * N; i += 61) block[i] = 1;
    std::free(block);
  }
}

[[gnu::noinline]] static void leave_stale_zeros_on_the_stack() {
  int zeros[N] = {};
#pragma omp target teams distribute parallel for map(to : zeros)
  for (int i = 0; i < N; i++) zeros[i] = -1;
}

// Only the C library writes these bytes, and with the values that they had.
[[gnu::noinline]] static void reuse_the_stack() {
  char bytes[N * sizeof(int)];
  explicit_bzero(bytes, sizeof bytes);
  for (char byte : bytes) sink = byte;
}

static void a_library_overwrites_stale_data() {
  double value = 1;
#pragma omp target map(to : value)
  value = -300;
  std::sscanf("1.001", "%lf", &value);
  sink = value;
}

// Clang's code for the host reads the loop's bound too, as a hint for the size of the grid.
static void a_bound_stays_on_the_device() {
  int count[1] = {0}, out[N];
#pragma omp target data map(to : count) map(from : out)
  {
#pragma omp target
    count[0] = N;
#pragma omp target teams distribute parallel for
    for (int i = 0; i < count[0]; i++) out[i] = i;
  }
  sink = out[N - 1];
}

static void private_copies_change() {
  int large[4 * N] = {}, small[2] = {}, result;
#pragma omp target firstprivate(large, small) map(from : result)
  result = ++large[omp_get_team_num()] + ++small[omp_get_team_num()];
  sink = result + large[0] + small[0];
}

static void threads_have_their_own_parts() {
  static int parts[4][N];
  std::atomic<int> total{0};
#pragma omp parallel for num_threads(4)
  for (int part = 0; part < 4; part++) {
    int *own = parts[part];
    for (int round = 0; round < 4; round++) {
      own[round]++;
#pragma omp target teams distribute parallel for map(own[0 : N]) device(part % omp_get_num_devices())
      for (int i = 0; i < N; i++) own[i] += 2;
      total += own[round];
    }
  }
  if (total != 96) std::abort();
}

static void queued_work_is_waited_for() {
  static double chain[N];
#pragma omp target enter data map(to : chain) nowait depend(out : chain)
  for (int round = 0; round < 3; round++) {
#pragma omp target teams distribute parallel for nowait depend(inout : chain)
    for (int i = 0; i < N; i++) chain[i] += 1;
#pragma omp target update from(chain) nowait depend(inout : chain)
#pragma omp task depend(inout : chain)
    chain[0] *= 2;
#pragma omp target update to(chain) nowait depend(inout : chain)
  }
#pragma omp target exit data map(from : chain) nowait depend(inout : chain)
#pragma omp taskwait
  if (chain[0] != 14) std::abort();
}

#ifdef __clang__
struct alignas(16) Padded {
  double unmapped;
  int count, last;
};
#pragma omp declare mapper(Padded it) map(it.count, it.last)

static void a_mapper_leaves_out_the_first_member() {
  Padded padded = {0, 4, 0};
#pragma omp target data map(tofrom : padded)
  {
    padded.unmapped = 1;
    padded.last = 3;
#pragma omp target update to(padded.last)
#pragma omp target map(padded)
    padded.count += padded.last;
  }
  sink = padded.unmapped + padded.count + padded.last;
}
#endif

int main(int argc, char **) {
  scratch_is_overwritten_on_both_sides();
  equal_values_are_written();
  neighbours_are_loaded_but_not_used(argc > 5);
  pointers_are_attached();
  freed_memory_is_reused();
  leave_stale_zeros_on_the_stack();
  reuse_the_stack();
  a_library_overwrites_stale_data();
  a_bound_stays_on_the_device();
  private_copies_change();
  threads_have_their_own_parts();
  queued_work_is_waited_for();
#ifdef __clang__
  a_mapper_leaves_out_the_first_member();
#endif
  std::puts("ok");
}
