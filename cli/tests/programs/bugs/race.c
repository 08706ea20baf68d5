// Bugs for `--check race`. Each marked line races with itself, or with the line that is marked PEER.
#include <omp.h>

enum { N = 2000 };
static int a[N + 1], b[N];
static double wide[N + 64];

int main(int argc, char **argv) {
  int sum = 0, last = 0, count = 0;
#pragma omp target teams distribute parallel for map(a, sum) num_teams(4)
  for (int i = 0; i < N; i++)
    sum += a[i] + i; // BUG data-race
#pragma omp target teams distribute parallel for map(a) num_teams(4)
  for (int i = 0; i < N; i++)
    a[i] += a[i + 1] + 1; // BUG data-race
  // Of a thread's two reads, only the second is of another thread's element.
#pragma omp target teams distribute parallel for map(wide) num_teams(4)
  for (int i = 0; i < N; i++) {
    double own = wide[i];
    wide[i] = own + wide[i + 64]; // BUG data-race
  }
  // Under clang, these threads are lanes of one wave.
#pragma omp target parallel for map(last) num_threads(8)
  for (int i = 0; i < 8; i++)
    last = i; // BUG data-race
  // An atomic on another variable does not order the accesses to `sum`.
#pragma omp target teams distribute parallel for map(sum, count) num_teams(4)
  for (int i = 0; i < N; i++) {
    sum ^= i; // BUG data-race
#pragma omp atomic
    count++;
  }
#pragma omp target teams distribute map(b) num_teams(2)
  for (int team = 0; team < 2; team++)
    b[argc] = team; // BUG data-race
  // A barrier is missing between the loops.
#pragma omp target teams num_teams(1) thread_limit(128) map(b)
  {
    int tile[128];
#pragma omp parallel
    {
#pragma omp for nowait
      for (int i = 0; i < 128; i++)
        tile[i] = i + argc; // PEER data-race
#pragma omp for
      for (int i = 0; i < 128; i++)
        b[i] = tile[127 - i]; // BUG data-race
    }
  }
  return 0;
}
