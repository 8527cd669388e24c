#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>

#include "agent/output/notice.h"
#include "agent/output/sample_dropper.h"
#include "common/wire/record_encoder.h"

namespace flame::agent::output {

// Where a recording goes: a connection or a file. Called on the recording's thread.
class RecordingSink {
 public:
  virtual ~RecordingSink() = default;

  // One packet, or several in a row.
  virtual void write_data_packet(std::string packet) = 0;
  // Bytes accepted but not yet sent.
  virtual size_t backlog_bytes() const { return 0; }
  // The link is down. What piles up meanwhile becomes backlog only once memory is short.
  virtual bool is_cut_off() const { return false; }
  // The backlog that a command's output must wait for.
  virtual size_t backlog_before_output() const { return backlog_bytes(); }
  virtual void on_progress(uint64_t /*samples*/, uint64_t /*lost*/) {}
  virtual void on_command_output(const std::string& /*data*/) {}
  // The notice is in the data packets too.
  virtual void on_notice(const Notice& /*notice*/) {}
  // Just before a command would be started. It throws Error to refuse the recording.
  virtual void on_starting() {}
  // Asked whenever the rings have been read. A notice ends the recording, as a failure.
  virtual std::optional<Notice> reason_to_stop() { return std::nullopt; }
  virtual bool has_room_for_binary(uint64_t /*bytes*/) { return true; }
  // The next packet is the last.
  virtual void on_ending() {}
  // Each record but a sample, before the packet that holds it.
  virtual void on_record(const wire::Record& /*record*/) {}

  // With --keep or --max-size, the data packets between these two calls are a piece: a whole
  // recording but for its preamble. `bytes` are those of its packets, or 0 without --keep, where it
  // comes as it is recorded. Outside the pieces come only the Header of the recording as a whole,
  // with --keep its Notices, and last of all its End. Each of those packets decodes by itself.
  virtual void on_piece_begin(uint64_t /*bytes*/) {}
  virtual void on_piece_end() {}
};

// Gathers records into batches. When the sink falls behind, it drops samples but no other record.
class RecordWriter {
 public:
  // The sink receives this many samples at a time.
  static constexpr size_t kBatchSamples = 100;

  explicit RecordWriter(RecordingSink& sink) : sink_(sink) {}

  // The time of the records that follow.
  void set_time(uint64_t time_ns) { encoder_.set_time(time_ns); }
  uint64_t time_ns() const { return encoder_.time_ns(); }
  // A stack unwound on the board must not refer to stacks of an earlier chunk.
  uint64_t chunk() const { return encoder_.chunk(); }
  // Call once per sample, before any work on it. If true, it is counted as lost: do not add it.
  bool drop_sample();
  // True while the sink is so far behind that samples may be dropped.
  bool is_congested() const {
    return sink_.backlog_bytes() > SampleDropper::kLeastBacklogBytes / 2;
  }
  void add(wire::Record& record);
  void add(const wire::RawSample& sample);
  void add_notice(const Notice& notice);
  void add_ring_loss(uint64_t count);
  void flush();
  // Flushes, and lets the packets that follow be read without the earlier ones.
  void cut();
  // How many there have been. A record must not refer to a sample from before the last.
  uint64_t cuts() const { return cuts_; }
  // `watch` sees each Spans record just after it is added.
  void show_spans_to(std::function<void(const wire::Spans&)> watch) {
    watch_spans_ = std::move(watch);
  }
  // Also tells the host that the link is alive.
  void report_progress() { sink_.on_progress(samples(), lost()); }

  // Reserves a place for a long run of records, such as a file's contents. catch_up produces them
  // later, so that the rings can be read meanwhile. Later packets wait in memory. `next` fills in
  // one record, and returns whether more follow.
  void add_gradually(std::function<bool(wire::Record&)> next);
  bool is_behind() const { return !gradual_.empty(); }
  // Writes one such record.
  void catch_up();

  uint64_t samples() const { return samples_; }
  uint64_t ring_losses() const { return ring_losses_; }
  uint64_t lost() const { return ring_losses_ + shed_; }

 private:
  struct GradualRun {
    std::function<bool(wire::Record&)> next;
    uint64_t time_ns;
    wire::PacketLabel label;
    std::vector<std::string> packets_after;
    std::optional<wire::DataPacketEncoder> encoder;
  };

  void flush_if_full();
  void append_loss(const wire::Lost& lost);
  void report_dropped_samples();

  RecordingSink& sink_;
  wire::RecordEncoder encoder_;
  SampleDropper dropper_;
  std::deque<GradualRun> gradual_;
  std::function<void(const wire::Spans&)> watch_spans_;
  size_t batch_samples_ = 0;
  uint64_t cuts_ = 0;
  uint64_t samples_ = 0;
  uint64_t ring_losses_ = 0;
  uint64_t shed_ = 0;
  wire::Lost unreported_;
  bool has_overflowed_ = false;
};

}  // namespace flame::agent::output
