#include "from_header.h"

static CALLED void helper(void) {
  BURN(5);
}

void run_net(void) {
  helper();
  from_header();
  RETURN_HERE();
}
