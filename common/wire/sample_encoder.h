#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "common/wire/kept_words.h"
#include "proto/recording.pb.h"

namespace flame::wire {

// A sample whose stack has not been scrubbed yet, and may still lie in the kernel's ring buffer.
struct RawSample {
  // Whether a SampleEncoder takes it: it has registers, a stack of whole and aligned words, and
  // nothing from /proc. Any other is scrubbed by the caller and written as a Record.
  bool can_be_coded() const;
  // What it will take as a Record, at the most.
  size_t record_bytes() const;

  const Sample& fields;  // Its registers are sent as they are, and its `stack` is ignored.
  uint64_t stack_pointer = 0;
  std::string_view stack;
  KeptWords kept;  // Of `stack` and of the outer pieces.
};

// Scrubs samples and codes what is new in them. See sample_model.h.
class SampleEncoder {
 public:
  // A Record may be no larger, nor should the Records of one batch be together.
  static constexpr size_t kMaxRecordBytes = 512 << 10;

  SampleEncoder();
  ~SampleEncoder();
  SampleEncoder(const SampleEncoder&) = delete;
  SampleEncoder& operator=(const SampleEncoder&) = delete;

  // `records_before` is how many of the batch's other records came since its last coded sample.
  void add(const RawSample& sample, uint64_t time_ns, size_t records_before);
  size_t size() const;
  // Ends the batch. It is empty if there were no samples.
  std::string take();
  // Between batches. The next will decode without those before it.
  void restart();

 private:
  class State;

  std::unique_ptr<State> state_;  // From the first sample on.
};

}  // namespace flame::wire
