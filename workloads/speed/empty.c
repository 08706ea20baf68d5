// One empty target region: what starting the simulator costs.
int main(void) {
#pragma omp target
  {
  }
  return 0;
}
