#include "agent/sampling/record_writer.h"

#include <google/protobuf/io/coded_stream.h>

#include <algorithm>
#include <utility>

namespace flame {
namespace {

// Small beside the backlog at which shedding starts, so that it sets in smoothly.
constexpr size_t kHandOverBytes = 16 << 10;

}  // namespace

bool RecordWriter::shed_sample() {
  const bool sheds = shedder_.sheds(sink_.backlog_bytes());
  shed_ += sheds;
  return sheds;
}

void RecordWriter::add(wire::Record& record) {
  if (record.has_sample()) {
    ++samples_;
    ++batch_samples_;
  }
  if (record.has_end()) report_shed_samples();
  append(record);
  if (batch_bytes_ >= kBatchBytes) compress_batch();
  if (batch_samples_ >= kBatchSamples || frames_.size() >= kHandOverBytes) flush();
}

void RecordWriter::add_notice(const Notice& notice) {
  wire::Record record;
  record.mutable_notice()->set_code(notice.code);
  record.mutable_notice()->set_text(notice.text);
  add(record);
  sink_.on_notice(notice);
}

void RecordWriter::add_ring_loss(uint64_t count) {
  ring_losses_ += count;
  append_loss(count, wire::Lost::CAUSE_RING_FULL);
}

void RecordWriter::flush() {
  report_shed_samples();
  compress_batch();
  if (frames_.empty()) return;
  std::string frames = std::exchange(frames_, {});
  batch_samples_ = 0;
  if (is_behind()) return gradual_.back().frames_after.push_back(std::move(frames));
  shedder_.on_sending(frames.size(), sink_.backlog_bytes(), time_ns_);
  sink_.write_data_frame(std::move(frames));
}

void RecordWriter::compress_batch() {
  if (batch_bytes_ == 0) return;
  frames_ += encoder_.encode({batch_.data(), std::exchange(batch_bytes_, 0)});
}

void RecordWriter::add_gradually(std::function<bool(wire::Record&)> next) {
  flush();
  encoder_ = DataFrameEncoder();  // The run is a stream of its own, so ours must restart after it.
  gradual_.push_back({std::move(next), time_ns_});
}

void RecordWriter::catch_up() {
  if (!is_behind()) return;
  GradualRun& run = gradual_.front();
  wire::Batch batch;
  batch.set_base_time_ns(run.time_ns);
  wire::Record& record = *batch.add_records();
  const bool more = run.next(record);
  if (record.has_notice()) sink_.on_notice({record.notice().code(), record.notice().text()});
  if (!run.encoder) run.encoder.emplace();
  sink_.write_data_frame(run.encoder->encode(batch.SerializeAsString()));
  if (more) return;
  for (std::string& frame : run.frames_after) sink_.write_data_frame(std::move(frame));
  gradual_.pop_front();
}

// Serializing each record as it comes spares a message and a stack allocation for each sample.
void RecordWriter::append(wire::Record& record) {
  using google::protobuf::io::CodedOutputStream;
  constexpr uint8_t kVarint = 0, kLengthDelimited = 2;
  constexpr size_t kMostPrefixBytes = 32;

  if (batch_bytes_ == 0) previous_time_ns_ = time_ns_;
  record.set_time_delta_ns(static_cast<int64_t>(time_ns_ - previous_time_ns_));
  previous_time_ns_ = time_ns_;
  const size_t bytes = record.ByteSizeLong();
  batch_.resize(std::max(batch_.size(), batch_bytes_ + kMostPrefixBytes + bytes));

  auto* const start = reinterpret_cast<uint8_t*>(batch_.data());
  uint8_t* at = start + batch_bytes_;
  if (batch_bytes_ == 0) {
    *at++ = wire::Batch::kBaseTimeNsFieldNumber << 3 | kVarint;
    at = CodedOutputStream::WriteVarint64ToArray(time_ns_, at);
  }
  *at++ = wire::Batch::kRecordsFieldNumber << 3 | kLengthDelimited;
  at = CodedOutputStream::WriteVarint32ToArray(bytes, at);
  batch_bytes_ = record.SerializeWithCachedSizesToArray(at) - start;
}

void RecordWriter::append_loss(uint64_t count, wire::Lost::Cause cause) {
  wire::Record record;
  record.mutable_lost()->set_count(count);
  record.mutable_lost()->set_cause(cause);
  append(record);
}

void RecordWriter::report_shed_samples() {
  if (shed_ == shed_reported_) return;
  append_loss(shed_ - shed_reported_, wire::Lost::CAUSE_LINK_SLOW);
  shed_reported_ = shed_;
}

}  // namespace flame
