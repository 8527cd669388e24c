#include "agent/sampling/record_writer.h"

#include <google/protobuf/io/coded_stream.h>

#include <array>

namespace flame {

void RecordWriter::add(wire::Record& record) {
  if (record.has_sample()) {
    if (sink_.backlog_bytes() > kShedAboveBacklogBytes) {
      ++shed_;
      return;
    }
    ++samples_;
    ++batch_samples_;
  }
  if (record.has_end()) report_shed_samples();
  append(record);
  if (batch_samples_ >= kBatchSamples || batch_.size() >= kBatchBytes) flush();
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
  if (batch_.empty()) return;
  std::string frame = encoder_.encode(batch_);
  batch_.clear();
  batch_samples_ = 0;
  if (is_behind()) return gradual_.back().frames_after.push_back(std::move(frame));
  sink_.write_data_frame(std::move(frame));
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
  if (batch_.empty()) {
    wire::Batch start;
    start.set_base_time_ns(time_ns_);
    start.AppendToString(&batch_);
    previous_time_ns_ = time_ns_;
  }
  record.set_time_delta_ns(static_cast<int64_t>(time_ns_ - previous_time_ns_));
  previous_time_ns_ = time_ns_;

  constexpr uint8_t kLengthDelimited = 2;
  std::array<uint8_t, 6> prefix{wire::Batch::kRecordsFieldNumber << 3 | kLengthDelimited};
  const uint8_t* end = google::protobuf::io::CodedOutputStream::WriteVarint32ToArray(
      record.ByteSizeLong(), &prefix[1]);
  batch_.append(reinterpret_cast<const char*>(prefix.data()), end - prefix.data());
  record.AppendToString(&batch_);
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
