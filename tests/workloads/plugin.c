// The library that `shares` loads with dlopen.

#include "workload.h"

FRAME static void plugin_filter(uint64_t iterations) {
  spin(iterations);
  STAY();
}

FRAME void plugin_entry(uint64_t iterations) {
  plugin_filter(iterations);
  STAY();
}
