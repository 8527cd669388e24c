// Pairs of functions with the same code, each with a caller of its own.
#include "burn.h"

static INLINED void inside_pack(void) {
  BURN(3);
}

static INLINED void inside_unpack(void) {
  BURN(3);
}

CALLED void pack(void) {
  inside_pack();
}

CALLED void unpack(void) {
  inside_unpack();
}

static CALLED void lock(void) {
  BURN(5);
}

static CALLED void unlock(void) {
  BURN(5);
}

CALLED void original(void) {
  BURN(7);
}
void original_alias(void) __attribute__((alias("original")));

void (*volatile chosen)(void) = unpack;
volatile int calls;

#define CALLER(name, call, step) \
  CALLED void name(void) {       \
    call();                      \
    calls += (step);             \
  }
CALLER(sender, pack, 1)
CALLER(receiver, unpack, 2)
CALLER(enter, lock, 3)
CALLER(leave, unlock, 4)
CALLER(indirect, chosen, 5)
CALLER(aliased, original_alias, 6)

int main(void) {
  sender();
  receiver();
  enter();
  leave();
  indirect();
  aliased();
  return 0;
}
