#pragma once

#include "burn.h"

static CALLED void from_header(void) {
  BURN(3);
}
