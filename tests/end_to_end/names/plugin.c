#include "burn.h"

void start_plugin(void) {
  BURN(FACTOR);
}
