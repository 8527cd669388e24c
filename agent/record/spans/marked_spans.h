#pragma once

#include <poll.h>

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "agent/output/record_writer.h"
#include "agent/perf/ring.h"
#include "agent/record/marked_memory/mailbox.h"
#include "agent/record/marked_memory/thread_ids.h"
#include "agent/record/spans/span_clock.h"
#include "agent/record/spans/span_memory.h"
#include "agent/record/spans/span_writer.h"

namespace flame::agent::spans {

// Records the spans that the target marks with flame_span.h. Until it meets such a program, it
// does nothing. A span is the process's that the kernel saw map the memory.
class MarkedSpans {
 public:
  explicit MarkedSpans(output::RecordWriter& writer) : writer_(writer) {}

  // Removes the markers of any kind from a running process's mappings, since they hold no code.
  void take_markers(target::ProcessSnapshot& process);
  // Earlier spans are left out.
  void start(uint64_t time_ns) { start_ns_ = time_ns; }
  // For each record of the target but samples, before it is written. Returns true for any marker.
  bool take(const perf::RingRecord& record);

  // The recorder should wake at this time, or when the descriptor is ready, and set its `revents`.
  uint64_t next_read_ns() const { return next_read_ns_; }
  pollfd& doorbell();
  // Call it whenever the rings have been read up to that time.
  void read(uint64_t until_ns);
  // Also writes those that would wait, since a save is about to be made.
  void read_and_write(uint64_t until_ns);
  void finish(uint64_t end_ns);

 private:
  struct Memory {
    marked_memory::Mapped<flame_span_memory_> shared;
    uint64_t inode = 0;
    std::array<SpanRingReader, 2> rings;
    std::optional<ClockScale> own_clock;  // If it does not read the counter.
  };
  struct Process {
    std::vector<Memory> memories;  // The program and each shared library have their own.
    std::optional<marked_memory::ThreadIds> inner_ids;
    uint64_t marked_ns = 0;  // When its first marker was made, or found in /proc.
    uint64_t attached_ns = 0;
    bool has_lost_first_thread = false;
    uint64_t gone_ns = UINT64_MAX;
  };

  void attach(const target::CodeMapping& marker, bool is_new);
  void on_task(const perf::RingRecord& record);
  const ClockScale& clock_of(const Memory& memory) const;
  void renew_lease(const Memory& memory, uint64_t time_ns) const;
  uint32_t read_process(uint32_t pid, Process& process, uint64_t until_ns);
  void read_for_last_time(uint32_t pid, uint64_t time_ns);
  void complain(const char* code, pid_t pid, const char* text);

  output::RecordWriter& writer_;
  marked_memory::Mailbox mailbox_{FLAME_SPAN_MAILBOX_};
  pollfd doorbell_{-1, POLLIN};
  std::optional<CounterClock> counter_;
  std::map<uint32_t, Process> processes_;
  size_t memories_ = 0;
  SpanWriter spans_;
  uint64_t start_ns_ = 0;
  uint64_t next_read_ns_ = UINT64_MAX;
  uint64_t interval_ns_ = 0;
  uint64_t renewed_ns_ = UINT64_MAX;
  uint64_t lost_ = 0;
  uint64_t threadless_ = 0;
  bool has_lapsed_ = false;
  std::map<std::string, std::string> complaints_;  // The first with each code.
};

}  // namespace flame::agent::spans
