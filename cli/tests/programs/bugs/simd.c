// Under GCC the lanes of a wave run the iterations of a `simd` loop. With an argument, they depend on earlier ones.
int main(int argc, char **argv) {
  int values[257] = {0}, distance = argc > 1 ? -1 : 1;
#pragma omp target map(values)
#pragma omp simd
  for (int i = 1; i < 256; i++) values[i] = values[i + distance] + i; // simd
  return 0;
}
