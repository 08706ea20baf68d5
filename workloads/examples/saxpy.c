// y = a * x + y, and then the sum of y: one kernel that streams, and one that reduces across teams.
#include <stdio.h>
#include <stdlib.h>

enum { N = 1 << 22 };

static void saxpy(float a, const float *x, float *y) {
#pragma omp target teams distribute parallel for
  for (int i = 0; i < N; i++) y[i] += a * x[i];
}

static double total(const float *y) {
  double sum = 0;
#pragma omp target teams distribute parallel for reduction(+ : sum)
  for (int i = 0; i < N; i++) sum += y[i];
  return sum;
}

int main(void) {
  float *x = malloc(N * sizeof *x), *y = malloc(N * sizeof *y);
  for (int i = 0; i < N; i++) x[i] = i % 2, y[i] = 1;
  double sum, expected = 2.0 * N;
#pragma omp target data map(to : x[0 : N], y[0 : N])
  {
    saxpy(2, x, y);
    sum = total(y);
  }
  printf("sum = %.0f, expected %.0f\n", sum, expected);
  return sum != expected;
}
