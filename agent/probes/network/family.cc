#include "agent/probes/families.h"

namespace flame {

std::vector<Probe> network_probes() {
  return {};
}

}  // namespace flame
