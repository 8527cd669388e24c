#include "agent/probes/families.h"

namespace flame {

std::vector<Probe> system_probes() {
  return {};
}

}  // namespace flame
