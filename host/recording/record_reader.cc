#include "host/recording/record_reader.h"

#include <utility>

#include "proto/error.h"

namespace flame {

RecordReader::RecordReader(std::string source, OnRecord on_record)
    : splitter_(std::move(source)), on_record_(std::move(on_record)) {}

void RecordReader::feed(std::string_view bytes) {
  splitter_.feed(bytes);
  read_frames();
}

void RecordReader::finish() {
  splitter_.finish();
  read_frames();
}

void RecordReader::read_frames() {
  while (const std::optional<WireFrame> frame = splitter_.next()) {
    damaged_bytes_ += splitter_.skipped_bytes() - skipped_bytes_seen_;
    skipped_bytes_seen_ = splitter_.skipped_bytes();
    if (frame->kind == FrameKind::kBench) {
      throw Error(splitter_.source() +
                  " holds benchmark results, not a recording; flamehost compare reads it");
    }
    if (frame->kind == FrameKind::kData && !read_batch(*frame)) {
      damaged_bytes_ += frame->whole.size();
    }
  }
}

bool RecordReader::read_batch(const WireFrame& frame) {
  const std::optional<std::string_view> bytes = decoder_.decode(frame);
  if (!bytes || !batch_.ParseFromArray(bytes->data(), static_cast<int>(bytes->size()))) {
    return false;
  }
  uint64_t time_ns = batch_.base_time_ns();
  for (const wire::Record& record : batch_.records()) {
    time_ns += record.time_delta_ns();
    on_record_(record, time_ns);
  }
  return true;
}

}  // namespace flame
