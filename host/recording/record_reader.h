#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "proto/framing.h"
#include "proto/recording.pb.h"

namespace flame {

// Turns the bytes of a recording, in pieces of any size, into its records.
class RecordReader {
 public:
  using OnRecord = std::function<void(const wire::Record&, uint64_t time_ns)>;

  RecordReader(std::string source, OnRecord on_record);

  void feed(std::string_view bytes);
  void finish();

  // Bytes whose records could not be had. A last frame that is only cut short does not count.
  uint64_t damaged_bytes() const { return damaged_bytes_; }

 private:
  void read_frames();
  bool read_batch(const WireFrame& frame);

  FrameSplitter splitter_;
  DataFrameDecoder decoder_;
  OnRecord on_record_;
  wire::Batch batch_;  // Kept for its allocations.
  uint64_t skipped_bytes_seen_ = 0;
  uint64_t damaged_bytes_ = 0;
};

}  // namespace flame
