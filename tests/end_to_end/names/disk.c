#include "from_header.h"

static CALLED void helper(void) {
  BURN(7);
}

void run_disk(void) {
  helper();
  from_header();
  RETURN_HERE();
}
