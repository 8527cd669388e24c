#pragma once

#include <cstdint>
#include <cstdlib>

namespace flame::agent::probes::numeric {

// The sequence from which every nbench kernel makes its data.
class NbenchRandom {
 public:
  NbenchRandom() { next(); }

  int32_t next() {
    const uint32_t mixed =
        254754U * static_cast<uint32_t>(latest_) + 529562U * static_cast<uint32_t>(previous_);
    previous_ = latest_;
    latest_ = static_cast<int32_t>(mixed) % 999563;
    return latest_;
  }
  int32_t below(int32_t limit) { return std::abs(next() % limit); }

 private:
  int32_t latest_ = 13;
  int32_t previous_ = 117;
};

}  // namespace flame::agent::probes::numeric
