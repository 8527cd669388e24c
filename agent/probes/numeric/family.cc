#include "agent/probes/families.h"

namespace flame {

std::vector<Probe> numeric_probes() {
  return {};
}

}  // namespace flame
