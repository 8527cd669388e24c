#pragma once

#include <memory>
#include <optional>
#include <string_view>

namespace flame::wire {

// Turns the samples that a SampleEncoder coded back into Records. See sample_model.h.
class SampleDecoder {
 public:
  // What is larger is malformed. An agent's batch stays below a quarter of it.
  static constexpr size_t kMaxBatchBytes = 5 << 20;

  SampleDecoder();
  ~SampleDecoder();
  SampleDecoder(SampleDecoder&&) noexcept;
  SampleDecoder& operator=(SampleDecoder&&) noexcept;

  // Returns the serialized Batch with its samples in their places, valid until the next call.
  // Nothing if either part is malformed; later batches then make no sense until a restart.
  std::optional<std::string_view> merge(std::string_view coded_samples, std::string_view batch);
  void restart();

 private:
  class State;

  std::unique_ptr<State> state_;  // From the first batch on.
};

}  // namespace flame::wire
