// Two `nowait` regions that use one array. With an argument, no dependence orders them.
int main(int argc, char **argv) {
  enum { N = 4096 };
  static int first[N], second[N], unrelated;
  int *awaited = argc > 1 ? &unrelated : first;
#pragma omp target data map(first, second)
  {
#pragma omp target teams distribute parallel for nowait depend(out : first[0])
    for (int i = 0; i < N; i++) first[i] = i + 1; // kernels
#pragma omp target teams distribute parallel for nowait depend(in : awaited[0])
    for (int i = 0; i < N; i++) second[i] = first[N - 1 - i]; // kernels
#pragma omp taskwait
  }
  return 0;
}
