#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "agent/output/record_writer.h"
#include "agent/record/flight/kept_past.h"
#include "agent/record/flight/save_policy.h"
#include "proto/control.pb.h"

namespace flame::agent::flight {

// Stands between a recording's writer and its sink, and makes pieces of the recording. With --keep
// it holds the recent past, and a piece is what the SavePolicy saves. With --max-size alone, each
// piece is passed on as it is recorded, and the next begins where it ends.
class FlightRecorder : public output::RecordingSink {
 public:
  // What it needs of the recorder.
  struct Hooks {
    // Writes all that is held back, and calls the writer's `cut`.
    std::function<void()> cut;
    // No later record will need another of the binaries so far, unless it is announced anew.
    std::function<void(const BinaryIds&)> keep_only_binaries;
    // Called periodically during slow work, so that no ring overflows.
    std::function<void()> meanwhile;
  };

  static bool is_wanted(const wire::StartRecording& request) {
    return request.keep_ms() != 0 || request.max_bytes() != 0;
  }
  // What the past may take on this board.
  static uint64_t default_memory_bytes();

  FlightRecorder(const wire::StartRecording& request, output::RecordingSink& sink, Hooks hooks,
                 uint64_t memory_bytes = default_memory_bytes());

  SavePolicy& policy() { return policy_; }

  // Call once the Header is written, and before any sample.
  void start();
  // Call each time that every record up to `time_ns` has been written, and by policy().due_ns().
  void advance_to(uint64_t time_ns);
  // Takes the place of writing the End. A pending save is made now.
  void finish(const wire::End& end, uint64_t time_ns);

  void write_data_packet(std::string packets) override;
  void on_record(const wire::Record& record) override;
  void on_notice(const output::Notice& notice) override;
  // The past is in memory, so no sample need be dropped for a slow link or disk.
  size_t backlog_bytes() const override { return keeps() ? 0 : sink_.backlog_bytes(); }
  bool is_cut_off() const override { return sink_.is_cut_off(); }
  void on_progress(uint64_t samples, uint64_t lost) override { sink_.on_progress(samples, lost); }

 private:
  bool keeps() const { return keep_ns_ != 0; }
  void cut(uint64_t time_ns);
  void keep_through(uint64_t time_ns);
  void save(const wire::End& end, uint64_t time_ns);
  void begin_passing_on();
  void end_passing_on(const wire::End& end, uint64_t time_ns);
  void pass_on(std::string packets, bool begins_run);
  std::string opening_packets(std::span<const output::Notice> notices = {}) const;
  void write_outside(wire::Record record, uint64_t time_ns);

  output::RecordingSink& sink_;
  Hooks hooks_;
  uint64_t keep_ns_;
  uint64_t max_bytes_;
  KeptPast::Bytes limit_;  // Half for the lead-up, and the rest for the event.
  SavePolicy policy_;
  KeptPast past_;
  wire::Header header_;
  wire::PacketRelabeller relabeller_;
  uint64_t time_ns_ = 0;
  bool has_started_ = false;
  bool has_skipped_a_save_ = false;
  bool is_short_of_room_ = false;  // That is why the last slice was dropped.
  // Of the piece that is being passed on.
  uint64_t piece_start_ns_ = 0;
  uint64_t piece_bytes_ = 0;
  uint64_t opening_bytes_ = 0;
};

}  // namespace flame::agent::flight
