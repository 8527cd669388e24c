#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <iterator>

#include "host/profiling/model/thread_state.h"

namespace flame::host::views {

// A total, split by what its threads were doing.
class StateWeights {
 public:
  uint64_t& operator[](model::ThreadState state) { return weights_[static_cast<size_t>(state)]; }
  uint64_t operator[](model::ThreadState state) const {
    return weights_[static_cast<size_t>(state)];
  }

  StateWeights& operator+=(const StateWeights& other) {
    for (size_t i = 0; i < weights_.size(); ++i) weights_[i] += other.weights_[i];
    return *this;
  }

  // kRunning if it is empty.
  model::ThreadState heaviest() const {
    return static_cast<model::ThreadState>(std::ranges::max_element(weights_) - weights_.begin());
  }

  // Calls visit(state, weight) for each state that has any.
  template <typename Visit>
  void for_each(const Visit& visit) const {
    for (size_t i = 0; i < weights_.size(); ++i) {
      if (weights_[i] > 0) visit(static_cast<model::ThreadState>(i), weights_[i]);
    }
  }

 private:
  std::array<uint64_t, std::size(model::kThreadStates)> weights_{};
};

}  // namespace flame::host::views
