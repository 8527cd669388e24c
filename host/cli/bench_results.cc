#include "host/cli/bench_results.h"

#include <algorithm>
#include <functional>

#include "host/support/text.h"
#include "proto/packet.h"

namespace flame {

void BenchResults::add(size_t board, const wire::BenchRecord& record) {
  const std::string packet = bench_packet(record.SerializeAsString());
  const std::lock_guard lock(mutex_);
  runs_[board] += packet;
  if (std::all_of(runs_.begin() + board + 1, runs_.end(), std::mem_fn(&std::string::empty))) {
    output_.append(packet);
  } else {
    output_.replace(joined(runs_, ""));
  }
}

}  // namespace flame
