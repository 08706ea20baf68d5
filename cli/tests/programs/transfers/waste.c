// Needless transfers, and needed ones that resemble them. The argument is the length of the arrays.
//
// A comment `WASTE` gives each of a line's entries in the report: the variable, the kind, the direction and the count,
// with a `?` if the entry has a condition. No other line may have an entry.
#include <assert.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#define LOOP teams distribute parallel for num_teams(2)

static int n;

// A new array, which is never freed, so no two have the same address.
static int *array(int value) {
  int *a = malloc(n * sizeof *a);
  for (int i = 0; i < n; i++) a[i] = value;
  return a;
}

static void maps_in_a_loop(int n, int *in, int *sum) {
  for (int step = 0; step < 3; step++) {
#pragma omp target LOOP map(to: in[0:n]) map(tofrom: sum[0:n]) // WASTE in copied-again to-device 2, sum round-trip to-device 2, sum round-trip to-host 2?
    for (int i = 0; i < n; i++) sum[i] += in[i];
  }
  assert(sum[n - 1] == 5);
}

static void host_changes_one_element(int n, int *a) {
  for (int step = 0; step < 3; step++) {
    a[n - 1]++;
#pragma omp target LOOP map(tofrom: a[0:n])
    for (int i = 0; i < n; i++) a[i]++;
  }
  assert(a[n - 1] == 6);
}

static void wrong_map_types(int n, int *in, int *out, int *unused) {
#pragma omp target data map(to: unused[0:n]) // WASTE unused never-read to-device 1
  {
#pragma omp target data map(tofrom: in[0:n]) // WASTE in round-trip to-host 1
    {
#pragma omp target LOOP map(tofrom: out[0:n]) // WASTE out never-read to-device 1?
      for (int i = 0; i < n; i++) out[i] = in[i];
    }
  }
  assert(out[0] == 1);
}

static void partial_accesses(int n, int *in, int *out) {
#pragma omp target LOOP map(to: in[0:n]) map(tofrom: out[0:n])
  for (int i = 0; i < n / 2; i++) out[i] = in[n - 1];
  assert(out[0] == 1 && out[n - 1] == 2);
}

static void host_value_is_restored(int n, int *a) {
#pragma omp target enter data map(to: a[0:n])
  a[0] = 9;
#pragma omp target exit data map(from: a[0:n])
  assert(a[0] == 1);
}

static void kernel_changes_its_copy(int n, int *a) {
  for (int step = 0; step < 2; step++) {
    int last;
#pragma omp target map(to: a[0:n]) map(from: last)
    last = ++a[n - 1];
    assert(last == 2);
  }
}

static void updates(int n, int *a) {
#pragma omp target enter data map(to: a[0:n])
#pragma omp target update to(a[0:n / 2]) // WASTE a copied-again to-device 1
#pragma omp target LOOP
  for (int i = 0; i < n; i++) a[i]++;
#pragma omp target update from(a[0:n])
#pragma omp target update from(a[0:n]) // WASTE a copied-again to-host 1
#pragma omp target update to(a[0:n]) // WASTE a round-trip to-device 1
#pragma omp target exit data map(release: a[0:n])
  assert(a[0] == 2);
}

static void calls_of_memcpy(int n, int *a) {
  int device = omp_get_default_device(), host = omp_get_initial_device(), size = n * sizeof *a;
  int *block = omp_target_alloc(size, device), *other = omp_target_alloc(size, device);
  omp_target_memcpy(block, a, size, 0, 0, device, host);
  omp_target_memcpy(block, a, size, 0, 0, device, host); // WASTE _ copied-again to-device 1
  omp_target_memcpy(other, block, size, 0, 0, device, device);
  a[0] = 0;
  omp_target_memcpy(a, other, size, 0, 0, host, device);
  assert(a[0] == 1);
  omp_target_free(block, device);
  omp_target_free(other, device);
}

static void two_devices(int n, int *a) {
  for (int device = 0; device < omp_get_num_devices(); device++) {
    int first;
#pragma omp target device(device) map(to: a[0:n]) map(from: first)
    first = a[0];
    assert(first == 1);
  }
}

static void deferred_regions(int n, int *a, int *b) {
#pragma omp target LOOP map(tofrom: a[0:n]) nowait
  for (int i = 0; i < n; i++) a[i]++;
#pragma omp target LOOP map(tofrom: b[0:n]) nowait
  for (int i = 0; i < n; i++) b[i]++;
#pragma omp taskwait
  assert(a[0] == 2 && b[0] == 2);
}

static void implicit_map(void) {
  static int table[256] = {7};
  int first;
#pragma omp target map(from: first) // WASTE table round-trip to-host 1
  first = table[0];
  assert(first == 7);
}

static void flag_that_is_set_once(void) {
  for (int step = 0; step < 3; step++) {
    int flag = 0;
#pragma omp target map(tofrom: flag) // WASTE flag never-read to-device 2, flag round-trip to-host 2
    if (step == 2) flag = 1;
    assert(flag == (step == 2));
  }
}

static void attached_pointer(int n, int *a) {
  struct { int *data, length; } vector = {a, n};
  for (int step = 0; step < 2; step++) {
    a[0]++;
#pragma omp target map(to: vector) map(tofrom: vector.data[0:n])
    vector.data[0] += vector.length;
  }
  assert(a[0] == 3 + 2 * n);
}

static void only_printed(void) {
  char text[] = "ok";
#pragma omp target map(to: text)
  printf("%s\n", text);
}

int main(int count, char **arguments) {
  n = atoi(arguments[1]);
  maps_in_a_loop(n, array(1), array(2));
  host_changes_one_element(n, array(0));
  wrong_map_types(n, array(1), array(2), array(3));
  partial_accesses(n, array(1), array(2));
  host_value_is_restored(n, array(1));
  kernel_changes_its_copy(n, array(1));
  updates(n, array(1));
  calls_of_memcpy(n, array(1));
  two_devices(n, array(1));
  deferred_regions(n, array(1), array(1));
  implicit_map();
  flag_that_is_set_once();
  attached_pointer(n, array(1));
  only_printed();
  static int left[256];
#pragma omp target enter data map(to: left) // WASTE left never-read to-device 1
}
