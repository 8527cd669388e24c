#pragma once

#include <map>
#include <set>
#include <vector>

#include "agent/output/record_writer.h"
#include "agent/perf/event_choice.h"
#include "agent/perf/ring.h"
#include "agent/perf/tracer.h"
#include "agent/perf/vector_length.h"
#include "agent/record/remapped_text.h"
#include "agent/record/shared_mappings.h"
#include "agent/record/stacks/stack_scrubber.h"
#include "agent/symbols/binary_catalog.h"
#include "agent/symbols/jit_names.h"
#include "agent/symbols/kernel_names.h"
#include "agent/unwind/board_unwinder.h"

namespace flame::agent::record {

// Converts the kernel's perf records to those of a recording. Each binary and kernel symbol is sent
// once, before the first record that needs it.
class PerfRecordConverter {
 public:
  using SourcesById = std::map<uint64_t, const perf::EventSource*>;

  // The TracerOutput that is given to one tracer.
  class Output : public perf::TracerOutput {
   public:
    Output(PerfRecordConverter& converter, uint32_t event) : converter_(converter), event_(event) {}
    void write_sample(wire::Sample& sample) override { converter_.write_sample(event_, sample); }
    output::RecordWriter& writer() override { return converter_.writer_; }
    const symbols::KernelSymbols& kernel_symbols() const override {
      return converter_.kernel_.symbols();
    }
    wire::KeptWords kept_words() const override { return converter_.scrubber_.kept(); }

   private:
    PerfRecordConverter& converter_;
    uint32_t event_;
  };

  // `sources` may grow while this lives.
  PerfRecordConverter(const SourcesById& sources, symbols::KernelSymbols symbols,
                      symbols::BinaryCatalog& catalog, output::RecordWriter& writer);

  // Call right after the header of a recording with --unwind board or both.
  void unwind_on_board(const wire::Header& header);
  // Writes what the kernel would have reported, had the process started during the recording.
  void describe_process(const target::ProcessSnapshot& process);
  // Call before its processes are described. They appear to be forked from the first.
  void describe_family(const ProcessFamily& family);
  void name_thread(pid_t pid, pid_t tid, std::string_view name);
  void translate(const perf::RingRecord& record);
  // Call after the last record.
  void finish() { jit_.finish(); }

  // Where a thread has the same event twice on one CPU, keeps the samples of the first to fire.
  void drop_duplicate_samples() { drops_duplicates_ = true; }
  // Ahead of a process's sample, writes the contents of the binaries that it has mapped.
  void embed_binaries() { embeds_binaries_ = true; }
  // It is asked before each piece of a binary, with the bytes that remain.
  void embed_only_if(std::function<bool(uint64_t)> has_room_for) {
    has_room_for_ = std::move(has_room_for);
  }
  // Forgets the other binaries. One that is mapped again is then announced under a new id.
  void keep_only_binaries(const std::set<uint32_t>& ids);
  // Shows the tracer the samples of all other events.
  void amend_with(perf::Tracer& tracer) { amenders_.push_back(&tracer); }
  // Decides whether to keep each sample that is not a tracer's. Without it, idle samples go.
  using Admits = std::function<bool(const perf::EventSource&, const perf::RingRecord&,
                                    const wire::Sample&, bool is_idle)>;
  void choose_samples_with(Admits admits) { admits_ = std::move(admits); }
  // `meanwhile` is called periodically during slow work, so that no ring overflows.
  void while_busy(std::function<void()> meanwhile);
  uint64_t throttles() const { return throttles_; }

 private:
  void on_sample(const perf::RingRecord& record);
  void handle_sample(const perf::RingRecord& record, const perf::EventSource& source,
                     uint64_t event_id);
  void copy_stack_from_ring();
  void write_sample(uint32_t event, wire::Sample& sample);
  template <typename Word>
  void scrub_and_write(wire::Sample& sample);
  void write_change(wire::Record& record);  // A change to a process's memory.
  void on_mapping(const target::CodeMapping& mapping, bool is_new);
  void write_mapping(wire::Mapping mapping);
  void write_copies(RemappedText::Copies copies);
  void on_comm(const perf::RingRecord& record);
  void on_fork(const perf::RingRecord& record);
  void write_fork(const wire::Fork& fork);
  void on_exit(const perf::RingRecord& record);
  bool is_duplicate(const wire::Sample& sample, const perf::EventSource& source, uint64_t event_id);
  bool is_outside_namespace(const wire::Sample& sample);
  bool is_idle(const wire::Sample& sample) const;
  void forget_gone_processes();
  void announce_binary(uint32_t id);
  void embed_binaries_of(uint32_t pid);

  const SourcesById& sources_;
  symbols::BinaryCatalog& catalog_;
  output::RecordWriter& writer_;
  symbols::KernelNames kernel_;
  symbols::JitNames jit_;
  std::unique_ptr<unwind::BoardUnwinder> unwinder_;
  uint64_t time_ns_ = 0;  // The time of the current record.
  stacks::StackScrubber scrubber_;
  std::function<void()> meanwhile_;
  RemappedText remapped_{catalog_, meanwhile_};
  perf::VectorLengths vector_lengths_;
  Admits admits_ = [](auto&, auto&, auto&, bool is_idle) { return !is_idle; };
  std::vector<perf::Tracer*> amenders_;
  wire::Sample parsed_;
  std::string_view stack_in_ring_;  // That of parsed_, for as long as nothing needs a copy.
  wire::Record sample_record_;
  std::set<uint32_t> announced_binaries_;
  std::set<uint32_t> embedded_binaries_;
  std::map<uint32_t, std::set<uint32_t>> unembedded_by_pid_;
  // For each thread, the id whose samples are kept, by CPU and source.
  std::map<uint32_t, std::map<std::pair<uint32_t, const perf::EventSource*>, uint64_t>> kept_ids_;
  bool drops_duplicates_ = false;
  std::function<bool(uint64_t)> has_room_for_;
  bool embeds_binaries_ = false;
  bool said_outside_namespace_ = false;
  bool said_memory_refused_ = false;
  uint64_t throttles_ = 0;
};

}  // namespace flame::agent::record
