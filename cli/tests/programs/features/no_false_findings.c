// Correct code whose machine instructions look like bugs, and in which the checks must find nothing.
#include "check.h"
#include <string.h>

enum { N = 512 };

struct padded {
  char letter;
  double real;
  int whole;
};

struct flags {
  unsigned low : 3, high : 4;
};

static void copies_padding(void) {
  static struct padded first[N], second[N];
  static struct flags flags[N];
#pragma omp target data map(alloc : first) map(from : second, flags)
  {
#pragma omp target teams distribute parallel for num_teams(2)
    for (int i = 0; i < N; i++) first[i].letter = i, first[i].real = i, first[i].whole = -i, flags[i].high = i;
#pragma omp target teams distribute parallel for num_teams(2)
    for (int i = 0; i < N; i++) {
      struct padded copy = first[N - 1 - i];
      copy.whole += copy.letter + flags[i].high;
      second[i] = copy;
    }
  }
  CHECK(second[N - 2].whole == (N - 2) % 16 && second[0].real == N - 1 && flags[21].high == 5);
}

static void shares_words(void) {
  static unsigned char pixels[3 * N + 1], moved[3 * N + 1];
  unsigned char small = 0;
  int found = 0;
#pragma omp target teams distribute parallel for num_teams(3) map(from : pixels) map(small, found)
  for (int i = 0; i < N; i++) {
    pixels[3 * i + 1] = i, pixels[3 * i + 2] = i + 1, pixels[3 * i + 3] = 7;
#pragma omp atomic
    small += 1;
    if (i % 100 == 0) found = 1;
  }
#pragma omp target teams distribute parallel for num_teams(3) map(to : pixels) map(moved)
  for (int i = 0; i < N / 2; i++) memcpy(moved + 4 * i + 1, pixels + 4 * i + 2, 4);
  CHECK(pixels[5] == 2 && moved[4] == 2 && small == N % 256 && found);
}

// The last team to finish adds up what the others left.
static void hands_over(void) {
  static int parts[6];
  int finished = 0, total = 0, any = -1;
#pragma omp target teams distribute num_teams(6) map(from : parts) map(finished, total, any)
  for (int team = 0; team < 6; team++) {
    int before;
    parts[team] = team + 1;
#pragma omp atomic write
    any = team;
#pragma omp atomic capture seq_cst
    before = finished++;
    for (int i = 0; before == 5 && i < 6; i++) total += parts[i];
  }
  CHECK(total == 21 && any >= 0);
}

static void takes_turns(void) {
  static int cells[96], sums[96];
  int guarded = 0, product = 1, last = 0;
#pragma omp target parallel num_threads(96) map(from : cells, sums) map(guarded, product, last)
  {
    for (int round = 0; round < 3; round++) {
#pragma omp for
      for (int i = 0; i < 96; i++) cells[i] = i + round;
#pragma omp for lastprivate(last)
      for (int i = 0; i < 96; i++) last = sums[i] = cells[i] + cells[95 - i];
    }
#pragma omp single
    guarded = 100;
#pragma omp for
    for (int i = 0; i < 10; i++) {
#pragma omp critical
      guarded += i;
#pragma omp atomic
      product *= 2;
    }
  }
  CHECK(sums[7] == 99 && last == 99 && guarded == 145 && product == 1024);
}

// The threads' copies of so short an array lie at odd addresses in the runtime's buffer.
static void reduces_an_array(void) {
  int bins[7] = {0};
#pragma omp target parallel for num_threads(64) map(bins) reduction(+ : bins)
  for (int i = 0; i < 70; i++) bins[i % 7]++;
  CHECK(bins[6] == 10);
}

// An atomic on half a word is made of one on the whole.
static void updates_half_a_word(void) {
  short halves[2] = {0};
#pragma omp target parallel for num_threads(64) map(halves)
  for (int i = 0; i < 100; i++) {
#pragma omp atomic
    halves[0]++;
    if (i == 70) halves[1] = 9;
  }
  CHECK(halves[0] == 100 && halves[1] == 9);
}

// Unoptimised, this kernel is in generic mode, where a barrier on an AMD GPU is a loop of atomics.
static void meets_in_generic_mode(void) {
  int seen[192], threads = 0;
#pragma omp target teams num_teams(1) thread_limit(192) map(from : seen, threads)
  {
    int numbers[192];
#pragma omp parallel
    {
      int me = omp_get_thread_num();
      numbers[me] = me;
#pragma omp barrier
      seen[me] = numbers[omp_get_num_threads() - 1 - me];
      if (me == 0) threads = omp_get_num_threads();
    }
  }
  CHECK(seen[0] == threads - 1);
}

// The compiler joins the two fields to the rest of their word by an addition.
static void assigns_bit_fields(int threads) {
  struct {
    unsigned low : 3, middle : 9;
    char tag;
    unsigned : 0, last : 4;
  } fields[64];
#pragma omp target teams distribute parallel for num_teams(2) thread_limit(threads) map(from : fields)
  for (int i = 0; i < 128; i++)
    if (i < 64)
      fields[i].low = i & 7, fields[i].middle = i;
    else
      fields[i - 64].tag = 1, fields[i - 64].last = 2;
  CHECK(fields[13].low == 5 && fields[13].middle == 13);
}

int main(void) {
  assigns_bit_fields(128);
  reduces_an_array();
  updates_half_a_word();
  meets_in_generic_mode();
  copies_padding();
  shares_words();
  hands_over();
  takes_turns();
  return finish();
}
