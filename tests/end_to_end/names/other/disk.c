#include "../from_header.h"

static CALLED void helper(void) {
  BURN(9);
}

void run_other_disk(void) {
  helper();
  from_header();
  RETURN_HERE();
}
