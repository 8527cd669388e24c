#include "host/cli/bench_results.h"

#include <algorithm>
#include <functional>

#include "host/support/text.h"
#include "proto/framing.h"

namespace flame {

void BenchResults::add(size_t board, const wire::BenchRecord& record) {
  const std::string frame = bench_frame(record.SerializeAsString());
  const std::lock_guard lock(mutex_);
  runs_[board] += frame;
  if (std::all_of(runs_.begin() + board + 1, runs_.end(), std::mem_fn(&std::string::empty))) {
    output_.append(frame);
  } else {
    output_.replace(joined(runs_, ""));
  }
}

}  // namespace flame
