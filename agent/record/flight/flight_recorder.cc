#include "agent/record/flight/flight_recorder.h"

#include <algorithm>
#include <utility>

#include "agent/os/system.h"
#include "common/base/memory_room.h"
#include "common/base/nanoseconds.h"

namespace flame::agent::flight {
namespace {

constexpr uint64_t kLeastMemoryBytes = 2 << 20;
constexpr uint64_t kMostMemoryBytes = 32 << 20;
constexpr uint64_t kPartsOfMemory = 32;
// The past is dropped a slice at a time, so a file has up to one slice more than was asked for.
constexpr uint64_t kSlicesKept = 8;
constexpr uint64_t kShortestSliceNs = 250 * base::kNsPerMs;
// Without --keep. All but one or two of them are on the disk at any time.
constexpr uint64_t kPiecesInCap = 8;
constexpr uint64_t kLargestPieceBytes = 64 << 20;

wire::End going_on() {
  wire::End end;
  end.set_reason(wire::End::REASON_WENT_ON);
  return end;
}

output::Notice skipped_save() {
  return {"save-skipped",
          "a trigger fired while earlier saves were still waiting for the disk or the link, so it "
          "was not saved; lower -F or --keep"};
}

wire::Record record_of(const output::Notice& notice) {
  wire::Record record;
  record.mutable_notice()->set_code(notice.code);
  record.mutable_notice()->set_text(notice.text);
  return record;
}

std::string closing_packets(std::span<const SavePolicy::Fired> triggers, const wire::End& end,
                            uint64_t time_ns) {
  wire::RecordEncoder encoder;
  wire::Record record;
  for (const SavePolicy::Fired& fired : triggers) {
    encoder.set_time(fired.time_ns);
    *record.mutable_trigger() = fired.trigger;
    encoder.append(record);
  }
  encoder.cut();
  encoder.set_time(time_ns);
  *record.mutable_end() = end;
  encoder.append(record);
  encoder.end_batch();
  return encoder.take_packets();
}

}  // namespace

uint64_t FlightRecorder::default_memory_bytes() {
  return std::clamp(base::memory_room().total_bytes / kPartsOfMemory, kLeastMemoryBytes,
                    kMostMemoryBytes);
}

FlightRecorder::FlightRecorder(const wire::StartRecording& request, output::RecordingSink& sink,
                               Hooks hooks, uint64_t memory_bytes)
    : sink_(sink),
      hooks_(std::move(hooks)),
      keep_ns_(std::min(request.keep_ms(), uint64_t{1} << 40) * base::kNsPerMs),
      max_bytes_(request.max_bytes() != 0 ? request.max_bytes() : UINT64_MAX),
      // A save must fit beside the one before it.
      limit_{max_bytes_ / 2, memory_bytes} {
  past_.begin_slice(0);
}

void FlightRecorder::on_record(const wire::Record& record) {
  if (record.has_header()) {
    header_ = record.header();
    header_.mutable_piece()->set_recording_start_ns(header_.start_ns());
    header_.mutable_piece()->set_keep_ms(keep_ns_ / base::kNsPerMs);
    time_ns_ = header_.start_ns();
    wire::Record whole;
    *whole.mutable_header() = header_;
    return write_outside(std::move(whole), time_ns_);
  }
  if (wire::is_metadata(record)) past_.add_metadata(record);
}

void FlightRecorder::on_notice(const output::Notice& notice) {
  if (keeps()) write_outside(record_of(notice), time_ns_);
  sink_.on_notice(notice);
}

void FlightRecorder::write_data_packet(std::string packets) {
  if (!has_started_) return;
  if (keeps()) return past_.add_packets(std::move(packets));
  pass_on(std::move(packets), /*begins_run=*/false);
}

void FlightRecorder::start() {
  cut(time_ns_);
  past_.drop_oldest();  // Each piece has a Header of its own.
  has_started_ = true;
  if (!keeps()) begin_passing_on();
}

void FlightRecorder::cut(uint64_t time_ns) {
  hooks_.cut();
  past_.begin_slice(time_ns);
}

void FlightRecorder::advance_to(uint64_t time_ns) {
  time_ns_ = time_ns;
  if (keeps()) return keep_through(time_ns);
  const uint64_t full_bytes = std::clamp(
      2 * opening_bytes_, std::min(max_bytes_ / kPiecesInCap, kLargestPieceBytes), max_bytes_ / 2);
  const bool is_full = piece_bytes_ >= full_bytes && piece_bytes_ > opening_bytes_ &&
                       time_ns >= piece_start_ns_ + kShortestSliceNs;
  if (is_full) {
    end_passing_on(going_on(), time_ns);
  } else if (time_ns >= past_.slices().back().start_ns + base::kNsPerSecond) {
    past_.begin_slice(time_ns);  // It has only metadata, so it needs no cut.
  } else {
    return;
  }
  past_.drop_oldest();
  past_.forget_unused_binaries(hooks_.keep_only_binaries);
  if (is_full) begin_passing_on();
}

void FlightRecorder::keep_through(uint64_t time_ns) {
  const KeptPast::Slice& newest = past_.slices().back();
  const uint64_t slice_ns = std::clamp(keep_ns_ / kSlicesKept, kShortestSliceNs, wire::kMaxChunkNs);
  if (policy_.is_pending() && (time_ns >= policy_.due_ns() || past_.bytes().exceeds(limit_))) {
    cut(time_ns);
    // Pieces must not pile up in memory behind a disk or a link that has stalled.
    if (sink_.backlog_bytes() <= limit_.in_memory) {
      save(going_on(), time_ns);
    } else {
      policy_.take();
      has_skipped_a_save_ = true;
      on_notice(skipped_save());
    }
  } else if (time_ns >= newest.start_ns + slice_ns ||
             newest.bytes.exceeds(limit_, 2 * kSlicesKept)) {
    cut(time_ns);
  }
  // The lead-up of a pending save stays. The last whole slice does too, however large.
  while (!policy_.is_pending() && past_.slices().size() > 1) {
    const bool is_old = past_.slices()[1].start_ns + keep_ns_ <= time_ns;
    if (!is_old && (past_.slices().size() == 2 || !past_.bytes().exceeds(limit_, 2))) break;
    is_short_of_room_ = !is_old;
    past_.drop_oldest();
    past_.forget_unused_binaries(hooks_.keep_only_binaries);
    hooks_.meanwhile();
  }
}

void FlightRecorder::finish(const wire::End& end, uint64_t time_ns) {
  time_ns_ = time_ns;
  if (!keeps()) end_passing_on(end, time_ns);
  if (keeps() && policy_.is_pending()) {
    cut(time_ns);
    save(end, time_ns);
  }
  sink_.on_ending();
  wire::Record last;
  *last.mutable_end() = end;
  write_outside(std::move(last), time_ns);
}

void FlightRecorder::save(const wire::End& end, uint64_t time_ns) {
  const std::vector<SavePolicy::Fired> triggers = policy_.take();
  const uint64_t fired_ns = triggers.front().time_ns;
  const uint64_t lead_ns = fired_ns - std::min(fired_ns, past_.slices().front().start_ns);
  std::vector<output::Notice> notices;
  if (std::exchange(has_skipped_a_save_, false)) notices.push_back(skipped_save());
  if (is_short_of_room_ && lead_ns < keep_ns_) {
    const bool is_of_cap = limit_.of_packets < limit_.in_memory;
    notices.push_back({"lead-up-cut", "there was room for only " +
                                          std::to_string(lead_ns / base::kNsPerMs) +
                                          " ms before the trigger, which is less than --keep; " +
                                          (is_of_cap ? "raise --max-size, " : "") +
                                          "lower -F, or profile fewer processes"});
    sink_.on_notice(notices.back());
  }
  std::string opening = opening_packets(notices);
  std::string closing = closing_packets(triggers, end, time_ns);
  relabeller_ = {};
  sink_.on_piece_begin(opening.size() + past_.bytes().of_packets + closing.size());
  pass_on(std::move(opening), /*begins_run=*/true);
  relabeller_.begin_run();
  for (const KeptPast::Slice& slice : past_.slices()) {
    for (const std::string& packets : slice.packets) pass_on(packets, /*begins_run=*/false);
    hooks_.meanwhile();
  }
  pass_on(std::move(closing), /*begins_run=*/true);
  sink_.on_piece_end();
}

void FlightRecorder::begin_passing_on() {
  std::string opening = opening_packets();
  relabeller_ = {};
  piece_start_ns_ = time_ns_;
  piece_bytes_ = 0;
  opening_bytes_ = opening.size();
  sink_.on_piece_begin(0);
  pass_on(std::move(opening), /*begins_run=*/true);
  relabeller_.begin_run();
}

void FlightRecorder::end_passing_on(const wire::End& end, uint64_t time_ns) {
  cut(time_ns);
  pass_on(closing_packets({}, end, time_ns), /*begins_run=*/true);
  sink_.on_piece_end();
}

void FlightRecorder::pass_on(std::string packets, bool begins_run) {
  if (begins_run) relabeller_.begin_run();
  relabeller_.relabel(packets);
  piece_bytes_ += packets.size();
  sink_.write_data_packet(std::move(packets));
}

std::string FlightRecorder::opening_packets(std::span<const output::Notice> notices) const {
  const uint64_t start_ns = past_.slices().front().start_ns;
  wire::RecordEncoder encoder;
  encoder.set_time(start_ns);
  wire::Record record;
  wire::Header& header = *record.mutable_header() = header_;
  header.set_start_ns(start_ns);
  // By the wall clock of now, which may not have been set when the recording began.
  const uint64_t wall_ns = os::now_ns(CLOCK_REALTIME);
  const uint64_t age_ns = std::max(os::now_ns(), start_ns) - start_ns;
  header.set_start_unix_s(
      static_cast<int64_t>((wall_ns - std::min(wall_ns, age_ns)) / base::kNsPerSecond));
  encoder.append(record);
  for (const output::Notice& notice : notices) encoder.append(record = record_of(notice));
  size_t bytes = 0;
  past_.describe_start([&](wire::Record& next) {
    encoder.append(next);
    if (std::exchange(bytes, encoder.packet_bytes()) != encoder.packet_bytes()) hooks_.meanwhile();
  });
  encoder.cut();
  return encoder.take_packets();
}

void FlightRecorder::write_outside(wire::Record record, uint64_t time_ns) {
  wire::Batch batch;
  batch.set_base_time_ns(time_ns);
  *batch.add_records() = std::move(record);
  sink_.write_data_packet(wire::DataPacketEncoder().encode(batch.SerializeAsString()));
}

}  // namespace flame::agent::flight
