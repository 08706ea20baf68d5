// Kernels whose effects would show if a replay had any: they print, allocate, count, and update arrays in place.
#include <stdio.h>
#include <stdlib.h>

#ifdef UNIFIED
#pragma omp requires unified_shared_memory
#endif

enum { N = 1 << 14, LAUNCHES = 3 };

int main(void) {
  int *x = calloc(N, sizeof *x), count = 0;
  long sum = 0;
  for (int launch = 0; launch < LAUNCHES; launch++) {
#pragma omp target teams distribute parallel for map(x[0 : N], count) reduction(+ : sum)
    for (int i = 0; i < N; i++) {
      sum += x[i * 33 % N] += 1;
#pragma omp atomic
      count++;
    }
#pragma omp target map(x[0 : N])
    {
      int *volatile block = malloc(1 << 20);
      *block = x[0];
      printf("launch %d\n", *block);
      free(block);
    }
  }
  printf("%d %ld\n", count / N, sum / N);
}
