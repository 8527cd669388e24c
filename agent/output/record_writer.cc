#include "agent/output/record_writer.h"

#include <utility>

namespace flame::agent::output {
namespace {

// Small compared with the backlog at which samples are dropped, so that dropping starts smoothly.
constexpr size_t kHandOverBytes = 16 << 10;

}  // namespace

bool RecordWriter::drop_sample() {
  if (!dropper_.sheds(sink_.backlog_bytes())) return false;
  ++shed_;
  if (unreported_.count() == 0) unreported_.set_first_ns(time_ns());
  unreported_.set_last_ns(time_ns());
  unreported_.set_count(unreported_.count() + 1);
  return true;
}

void RecordWriter::add(wire::Record& record) {
  if (record.has_sample()) {
    ++samples_;
    ++batch_samples_;
  } else {
    sink_.on_record(record);
  }
  if (record.has_end()) report_dropped_samples();
  encoder_.append(record);
  if (record.has_spans() && watch_spans_) watch_spans_(record.spans());
  flush_if_full();
}

void RecordWriter::add(const wire::RawSample& sample) {
  ++samples_;
  ++batch_samples_;
  encoder_.append(sample);
  flush_if_full();
}

void RecordWriter::flush_if_full() {
  if (batch_samples_ >= kBatchSamples || encoder_.packet_bytes() >= kHandOverBytes) flush();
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
  wire::Lost lost;
  lost.set_count(count);
  lost.set_cause(wire::Lost::CAUSE_RING_FULL);
  append_loss(lost);
}

void RecordWriter::flush() {
  report_dropped_samples();
  encoder_.end_batch();
  std::string packets = encoder_.take_packets();
  if (packets.empty()) return;
  batch_samples_ = 0;
  if (is_behind()) return gradual_.back().packets_after.push_back(std::move(packets));
  dropper_.on_sending(packets.size(), sink_.backlog_bytes(), time_ns());
  sink_.write_data_packet(std::move(packets));
}

void RecordWriter::cut() {
  report_dropped_samples();
  encoder_.cut();
  flush();
  ++cuts_;
}

void RecordWriter::add_gradually(std::function<bool(wire::Record&)> next) {
  report_dropped_samples();
  const wire::PacketLabel label = encoder_.end_chunk();  // The run is a stream of its own.
  flush();
  gradual_.push_back({std::move(next), time_ns(), label});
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
  sink_.write_data_packet(run.encoder->encode(batch.SerializeAsString(), run.label));
  if (more) return;
  for (std::string& packet : run.packets_after) sink_.write_data_packet(std::move(packet));
  gradual_.pop_front();
}

void RecordWriter::append_loss(const wire::Lost& lost) {
  wire::Record record;
  *record.mutable_lost() = lost;
  encoder_.append(record);
}

void RecordWriter::report_dropped_samples() {
  if (unreported_.count() == 0) return;
  unreported_.set_cause(wire::Lost::CAUSE_LINK_SLOW);
  append_loss(unreported_);
  unreported_.Clear();
  if (!sink_.is_cut_off() || std::exchange(has_overflowed_, true)) return;
  add_notice({"outage-overflow",
              "the link was down for longer than the agent had memory for, so samples were "
              "dropped; lower -F, or raise --reconnect-memory"});
}

}  // namespace flame::agent::output
