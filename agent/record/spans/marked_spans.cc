#include "agent/record/spans/marked_spans.h"

#include <algorithm>

#include "agent/os/system.h"
#include "agent/perf/perf_records.h"
#include "common/arch/arch.h"

namespace flame::agent::spans {
namespace {

// Nobody takes a lease back, since another recording may rely on it.
constexpr uint64_t kLeaseNs = 3 * base::kNsPerSecond;
constexpr uint64_t kShortestIntervalNs = 5 * base::kNsPerMs;
constexpr uint64_t kLongestIntervalNs = 40 * base::kNsPerMs;
constexpr uint64_t kRestForEachNsOfReading = 4;
// Each takes half a mebibyte of addresses, of which a 32-bit agent has few.
constexpr size_t kMostMemories = 1024;
constexpr size_t kMostMemoriesOfProcess = 64;

// CLOCK_MONOTONIC as the process sees it, which differs in a time namespace.
ClockScale monotonic_clock_of(pid_t pid) {
  const uint64_t time_ns = os::now_ns();
  ClockScale clock{time_ns, time_ns};
  os::for_each_line(target::proc_path(pid, "timens_offsets"), [&](std::string_view line) {
    if (os::take_word(line) != "monotonic") return;
    for (const uint64_t unit_ns : {base::kNsPerSecond, uint64_t{1}}) {
      clock.ticks += base::parse_number<int64_t>(os::take_word(line)).value_or(0) * unit_ns;
    }
  });
  return clock;
}

}  // namespace

void MarkedSpans::take_markers(target::ProcessSnapshot& process) {
  for (const target::CodeMapping& mapping : process.mappings) {
    if (marked_memory::is_marker(mapping)) attach(mapping, /*is_new=*/false);
  }
  std::erase_if(process.mappings, marked_memory::is_marker);
}

bool MarkedSpans::take(const perf::RingRecord& record) {
  if (record.type == PERF_RECORD_MMAP2 && record.body.find("/memfd:") != std::string::npos) {
    const target::CodeMapping mapping = perf::parse_mmap2(record);
    if (!marked_memory::is_marker(mapping)) return false;
    if (mapping.pid != 0) attach(mapping, /*is_new=*/mapping.time_ns >= start_ns_);
    return true;
  }
  if (processes_.empty()) return false;
  if (record.type == PERF_RECORD_FORK || record.type == PERF_RECORD_EXIT) on_task(record);
  if (record.type == PERF_RECORD_COMM) {
    const wire::ThreadName comm = perf::parse_comm(record);
    if (comm.exec()) read_for_last_time(comm.pid(), record.time_ns);
  }
  return false;
}

void MarkedSpans::on_task(const perf::RingRecord& record) {
  const wire::Fork task = perf::parse_fork(record);
  const auto found = processes_.find(task.pid());
  if (found == processes_.end()) return;
  Process& process = found->second;
  if (record.type == PERF_RECORD_EXIT) {
    process.has_lost_first_thread |= task.tid() == task.pid();
    if (process.inner_ids) process.inner_ids->on_exit(task.tid(), record.time_ns);
  } else if (task.tid() == task.pid()) {
    read_for_last_time(task.pid(), record.time_ns);  // Its number is another's now.
  } else if (process.inner_ids) {
    process.inner_ids->on_fork(task.tid(), record.time_ns);
  }
}

void MarkedSpans::complain(const char* code, pid_t pid, const char* text) {
  complaints_.try_emplace(
      code, "the spans of process " + std::to_string(pid) + " are missing, because " + text);
}

void MarkedSpans::attach(const target::CodeMapping& marker, bool is_new) {
  if (!marker.path.starts_with(marked_memory::kSpanMarker)) return;
  const auto known = processes_.find(marker.pid);
  const size_t siblings = known == processes_.end() ? 0 : known->second.memories.size();
  if (siblings > 0 && std::ranges::count(known->second.memories, marker.inode, &Memory::inode)) {
    return;
  }
  if (!marked_memory::is_named(marker, FLAME_SPAN_FILE_)) {
    return complain("spans-version", marker.pid,
                    "it was built with another release's flame_span.h; build it with this one's");
  }
  if (memories_ == kMostMemories || siblings == kMostMemoriesOfProcess) {
    return complain("spans-limit", marker.pid,
                    "too many processes or libraries mark spans; choose fewer with -p");
  }
  interval_ns_ = kShortestIntervalNs;
  next_read_ns_ = std::min(next_read_ns_, os::now_ns() + interval_ns_);
  base::UniqueFd file = marked_memory::open_in_process(marker, sizeof(flame_span_memory_));
  if (!file && is_new) file = mailbox_.claim(marker, sizeof(flame_span_memory_));
  auto shared = marked_memory::map<flame_span_memory_>(file);
  if (!shared) {
    return complain("spans-unreachable", marker.pid,
                    "it had ended, or closed their descriptor, before the agent could open it; run "
                    "flameagent as root, and in the program's container if it has one");
  }
  Memory memory{.inode = marker.inode,
                .rings = {SpanRingReader(shared->rings[0], is_new),
                          SpanRingReader(shared->rings[1], is_new)}};
  if (shared->counts_ns != 0) {
    memory.own_clock = monotonic_clock_of(marker.pid);
  } else if (arch::kNative.is_32_bit()) {
    return complain("spans-word-size", marker.pid, "it is a 64-bit program; use the 64-bit agent");
  } else if (counter_) {
    counter_->update();
  } else {
    counter_.emplace();
  }
  Process& process = processes_[marker.pid];
  if (const uint32_t inner_pid = shared->pid;
      inner_pid != static_cast<uint32_t>(marker.pid) && !process.inner_ids) {
    process.inner_ids.emplace(marker.pid, inner_pid);
  }
  memory.shared = std::move(shared);
  const uint64_t time_ns = os::now_ns();
  if (siblings == 0) {
    process.marked_ns = marker.time_ns;
    process.attached_ns = time_ns;
  }
  renew_lease(process.memories.emplace_back(std::move(memory)), time_ns);
  renewed_ns_ = std::min(renewed_ns_, time_ns);
  ++memories_;
}

const ClockScale& MarkedSpans::clock_of(const Memory& memory) const {
  return memory.own_clock ? *memory.own_clock : counter_->scale();
}

void MarkedSpans::renew_lease(const Memory& memory, uint64_t time_ns) const {
  FLAME_SPAN_SHARED_(memory.shared->lease) = clock_of(memory).to_ticks(time_ns + kLeaseNs);
}

// Returns the most that was written to one ring.
uint32_t MarkedSpans::read_process(uint32_t pid, Process& process, uint64_t until_ns) {
  uint32_t most_written = 0;
  for (Memory& memory : process.memories) {
    const ClockScale& clock = clock_of(memory);
    const SpanRingReader::Visit add = [&](const RawSpan& raw) {
      const int64_t start_ns = clock.to_ns(raw.start);
      const int64_t end_ns = std::min(clock.to_ns(raw.end), static_cast<int64_t>(until_ns));
      if (start_ns < static_cast<int64_t>(start_ns_) || start_ns > end_ns) return;
      const auto tid = process.inner_ids ? process.inner_ids->find(raw.tid, (start_ns + end_ns) / 2)
                                         : std::optional(raw.tid);
      threadless_ += !tid;
      if (!tid) return;
      spans_.add({pid, *tid, raw.name, static_cast<uint64_t>(start_ns),
                  static_cast<uint64_t>(end_ns - start_ns)});
    };
    for (SpanRingReader& ring : memory.rings) {
      most_written = std::max(most_written, ring.read(clock.to_ticks(until_ns), add));
      lost_ += ring.take_lost();
    }
  }
  if (process.inner_ids) process.inner_ids->forget_exits_before(until_ns);
  return most_written;
}

// They are written at once, while the host still knows the process by its old name.
void MarkedSpans::read_for_last_time(uint32_t pid, uint64_t time_ns) {
  const auto found = processes_.find(pid);
  // A memory from /proc may be of a later image than this record's.
  if (found == processes_.end() || time_ns < found->second.marked_ns) return;
  if (counter_) counter_->update();
  read_process(pid, found->second, time_ns);
  memories_ -= found->second.memories.size();
  processes_.erase(found);
  writer_.set_time(time_ns);
  spans_.flush_exact(writer_);
}

pollfd& MarkedSpans::doorbell() {
  // While a read is near, deliveries wait for it, so that a stream of them cannot keep us awake.
  const bool can_wait = next_read_ns_ != UINT64_MAX && interval_ns_ == kShortestIntervalNs;
  return doorbell_ = {can_wait ? -1 : mailbox_.fd(), POLLIN};
}

void MarkedSpans::read(uint64_t until_ns) {
  const bool has_rung = std::exchange(doorbell_.revents, 0) != 0;
  if (!has_rung && until_ns < next_read_ns_) return;
  const uint64_t began_ns = os::now_ns();
  const bool has_mail = mailbox_.collect();
  mailbox_.discard_through(until_ns);
  if (counter_) counter_->update();
  has_lapsed_ |= renewed_ns_ < began_ns && began_ns - renewed_ns_ > kLeaseNs;
  uint32_t most_written = 0;
  for (auto entry = processes_.begin(); entry != processes_.end();) {
    auto& [pid, process] = *entry;
    for (const Memory& memory : process.memories) renew_lease(memory, began_ns);
    // Before that, the records of its threads' exits may be yet to come.
    if (until_ns >= process.attached_ns) {
      most_written = std::max(most_written, read_process(pid, process, until_ns));
    }
    if (until_ns >= process.gone_ns) {
      memories_ -= process.memories.size();
      entry = processes_.erase(entry);
      continue;
    }
    if (process.has_lost_first_thread && process.gone_ns == UINT64_MAX &&
        !target::start_ticks(static_cast<pid_t>(pid))) {
      process.gone_ns = os::now_ns();
    }
    ++entry;
  }
  writer_.set_time(until_ns);
  spans_.flush_if_due(writer_);

  if (most_written < FLAME_SPAN_SLOTS_ / 16) interval_ns_ *= 2;
  if (most_written > FLAME_SPAN_SLOTS_ / 4 || has_mail) interval_ns_ = 0;
  interval_ns_ = std::clamp(interval_ns_, kShortestIntervalNs, kLongestIntervalNs);
  const uint64_t ended_ns = os::now_ns();
  const uint64_t rest_ns = std::min((ended_ns - began_ns) * kRestForEachNsOfReading, kLeaseNs / 8);
  const bool is_idle = processes_.empty() && !has_mail && spans_.is_empty();
  next_read_ns_ = is_idle ? UINT64_MAX : ended_ns + std::max(interval_ns_, rest_ns);
  renewed_ns_ = processes_.empty() ? UINT64_MAX : began_ns;
}

void MarkedSpans::read_and_write(uint64_t until_ns) {
  next_read_ns_ = 0;
  read(until_ns);
  spans_.flush_exact(writer_);
}

void MarkedSpans::finish(uint64_t end_ns) {
  if (counter_) counter_->update();
  for (auto& [pid, process] : processes_) read_process(pid, process, end_ns);
  spans_.finish(writer_);
  if (lost_ > 0) {
    writer_.add_notice({"spans-lost", std::to_string(lost_) +
                                          " spans were overwritten before the agent could read "
                                          "them, so counts are low. The briefest are lost first, "
                                          "so percentiles may be high; mark fewer"});
  }
  if (threadless_ > 0) {
    writer_.add_notice({"spans-threadless",
                        std::to_string(threadless_) +
                            " spans are missing, because their threads, in a container, ended "
                            "before they could be told apart; run flameagent in that container"});
  }
  if (has_lapsed_) {
    writer_.add_notice({"spans-lapsed",
                        "some spans are missing, because the agent was held up for so long that "
                        "the program stopped marking them"});
  }
  for (const auto& [code, text] : complaints_) writer_.add_notice({code, text});
}

}  // namespace flame::agent::spans
