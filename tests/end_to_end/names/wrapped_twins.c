// GCC makes one of two equal global functions a jump to the other, and redirects its callers.
volatile unsigned long state;
void (*volatile report)(unsigned long);

#define STEP(shift)                    \
  state ^= state >> (shift);           \
  if (state == (shift)) report(state); \
  state = state * 5 + 1;
#define BODY                                          \
  for (long i = 0; i < rounds; ++i) {                 \
    STEP(3) STEP(5) STEP(7) STEP(9) STEP(11) STEP(13) \
  }

void seal(long rounds) {
  BODY
}

void unseal(long rounds) {
  BODY
}

static void ignore(unsigned long value) {
  (void)value;
}

__attribute__((noinline)) void reader(long rounds) {
  unseal(rounds);
  ++state;
}

int main(int count, char** arguments) {
  (void)arguments;
  report = ignore;
  reader(count * 2000000L);
  return 0;
}
