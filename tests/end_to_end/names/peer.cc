#include "burn.h"

namespace {
CALLED void hidden() {
  BURN(11);
}
}  // namespace

void run_peer() {
  hidden();
  RETURN_HERE();
}
