// Each kernel is launched twice: with the fault that its marked line names, and then without it.
#include <math.h>
#include <omp.h>

enum { SIDE = 256, N = SIDE * SIDE, TEAMS = 32, THREADS = 128 };
static float in[N], out[N];
static int bins[N];

static void strides(int is_fixed) {
#pragma omp target teams distribute parallel for num_teams(TEAMS) thread_limit(THREADS) map(to : in) map(from : out)
  for (int i = 0; i < N; i++) {
    int at = is_fixed ? i : i % SIDE * SIDE + i / SIDE;
    out[at] = in[at] + 1; // uncoalesced
  }
}

static void histogram(int is_fixed) {
  int mask = is_fixed ? N - 1 : 3;
#pragma omp target teams distribute parallel for num_teams(TEAMS) thread_limit(THREADS) map(bins)
  for (int i = 0; i < N; i++) {
#pragma omp atomic
    bins[i & mask]++; // atomic-contention
  }
}

static void grid(int is_fixed) {
  int teams = is_fixed ? 2 * TEAMS : 1;
#pragma omp target teams distribute parallel for num_teams(teams) thread_limit(THREADS) map(out) // parallelism
  for (int i = 0; i < N; i++) out[i] = 2 * out[i] + 1;
}

static void chunks(int is_fixed) {
  int chunk = is_fixed ? THREADS : 8 * THREADS;
#pragma omp target teams distribute parallel for num_teams(8) thread_limit(THREADS) dist_schedule(static, chunk) // imbalance
  for (int row = 0; row < 8 * THREADS; row++) {
    float x = row;
    for (int k = 0; k < 1000; k++) x = x * 0.5f + k;
    out[row] = x;
  }
}

static void lengths(int is_fixed) {
  int run = is_fixed ? THREADS : 1, longest = 40 + is_fixed;
#pragma omp target teams distribute parallel for num_teams(N / 2 / THREADS) thread_limit(THREADS) map(out)
  for (int i = 0; i < N / 2; i++) {
    float x = i;
    int steps = i / run % 9 ? 1 : longest;
    for (int k = 0; k < steps; k++) x = sqrtf(x + 1); // divergence
    out[i] = x;
  }
}

static void banks(int is_fixed) {
  int row = 32 + is_fixed;
#pragma omp target teams num_teams(TEAMS) thread_limit(THREADS) map(out)
  {
    float tile[THREADS * 33];
#pragma omp allocate(tile) allocator(omp_pteam_mem_alloc)
#pragma omp parallel
    {
      int me = omp_get_thread_num();
      for (int k = 0; k < 32; k++) tile[me * row + k] = k;
#pragma omp barrier
      float sum = 0;
      for (int k = 0; k < 200; k++) sum += tile[(me + k) % THREADS * row + k % 32]; // bank-conflicts
      out[omp_get_team_num() * THREADS + me] = sum;
    }
  }
}

static void turns(int is_fixed) {
  int steps = 40, length = 60 + is_fixed;
#pragma omp target teams num_teams(8) thread_limit(256) map(out)
  {
    float tile[256];
#pragma omp allocate(tile) allocator(omp_pteam_mem_alloc)
#pragma omp parallel
    {
      int me = omp_get_thread_num();
      volatile float *mine = tile + me;
      *mine = me;
      for (int step = 0; step < steps; step++) {
        float x = *mine;
        for (int k = step % 4 == me / 64 ? length : 0; k; k--) x = x * 0.5f + k;
        *mine = x;
        if (!is_fixed) {
#pragma omp barrier // barriers
        }
      }
      out[omp_get_team_num() * 256 + me] = *mine;
    }
  }
}

int main(void) {
  void (*kernels[])(int) = {strides, histogram, grid, chunks, lengths, banks, turns};
  for (unsigned kernel = 0; kernel < sizeof kernels / sizeof *kernels; kernel++)
    for (int is_fixed = 0; is_fixed < 2; is_fixed++) kernels[kernel](is_fixed);
}
