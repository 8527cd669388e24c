#include "agent/record/preload/preload_tracer.h"

#include <sys/file.h>

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <map>

#include "agent/os/system.h"
#include "agent/perf/perf_records.h"
#include "agent/record/marked_memory/mailbox.h"
#include "agent/record/preload/library_file.h"
#include "agent/record/preload/missed_heaps.h"
#include "agent/record/preload/preloaded_process.h"
#include "agent/record/preload/sampling_budget.h"
#include "common/wire/heap_library.h"

namespace flame::agent::preload {
namespace {

using heap_library::SharedHeap;

constexpr uint64_t kShortestReadNs = 10 * base::kNsPerMs;
constexpr uint64_t kLongestReadNs = 40 * base::kNsPerMs;
constexpr uint64_t kRateUpdateNs = 100 * base::kNsPerMs;
// A loader that has not run the library by then may have done so in a record that was lost.
constexpr uint64_t kLongestStartNs = base::kNsPerSecond;
// Each takes two mebibytes of addresses, of which a 32-bit agent has few.
constexpr size_t kMostProcesses = 256;
constexpr size_t kChildrenRemembered = 16;

bool is_library(const target::CodeMapping& mapping) {
  return wire::is_heap_library(mapping.path);
}

uint64_t time_system_call_ns() {
  uint64_t least_ns = UINT64_MAX;
  for (int trial = 0; trial < 16; ++trial) {
    const uint64_t first_ns = os::now_ns(CLOCK_THREAD_CPUTIME_ID);
    least_ns = std::min(least_ns, os::now_ns(CLOCK_THREAD_CPUTIME_ID) - first_ns);
  }
  return least_ns;
}

class PreloadTracer : public perf::Tracer {
 public:
  explicit PreloadTracer(const perf::TracerContext& context)
      : names_bystanders_(context.scope != perf::kEveryThread) {
    context.catalog.know_file(library_name(), kLibraryImage);
    if (context.request.command().empty()) return;
    environment_.push_back("LD_PRELOAD=" + preload_list(std::getenv("LD_PRELOAD")));
  }

  wire::Event describe() const override {
    wire::Event event;
    event.set_name("alloc");
    event.set_period(1);
    event.set_role(wire::Event::ROLE_HEAP);
    return event;
  }

  std::vector<std::string> environment() const override { return environment_; }
  std::vector<perf_event_attr> attrs() const override { return {}; }
  void on_sample(size_t /*attr*/, wire::Sample& /*sample*/, uint64_t /*time_ns*/,
                 perf::TracerOutput& /*output*/) override {}
  void on_record(const perf::RingRecord& /*record*/, perf::TracerOutput& /*output*/) override {}
  uint64_t read_again_within_ns() const override { return read_ns_; }

  void start(std::span<const target::ProcessSnapshot> processes,
             perf::TracerOutput& output) override {
    updated_ns_ = ledger_.start_ns = output.writer().time_ns();
    ledger_.is_in_pieces = output.writer().cuts() != 0;
    for (const target::ProcessSnapshot& process : processes) {
      if (std::ranges::any_of(process.mappings, is_library)) {
        attach_through_proc(process.pid, output);
      } else if (names_bystanders_) {
        missed_.add(Missed::kNotLoaded, target::thread_name(process.pid));
      }
    }
  }

  // A stack is written while the host has the mappings and the names that the thread had.
  void before_record(const perf::RingRecord& record, perf::TracerOutput& output) override {
    if (record.type == PERF_RECORD_MMAP2) {
      on_mapping(perf::parse_mmap2(record), output);
    } else if (record.type == PERF_RECORD_COMM) {
      on_comm(perf::parse_comm(record), record.time_ns, output);
    } else if (record.type == PERF_RECORD_FORK || record.type == PERF_RECORD_EXIT) {
      on_task(record, output);
    }
  }

  void on_caught_up(uint64_t time_ns, perf::TracerOutput& output) override {
    const bool has_mail = mailbox_.collect();
    mailbox_.discard_through(time_ns);
    output.writer().set_time(time_ns);
    uint32_t most_bytes = 0;
    for (auto& [pid, process] : processes_) {
      most_bytes = std::max(most_bytes, read(process, time_ns, output));
    }
    const bool is_busy = has_mail || most_bytes > heap_library::kRingBytes / 8;
    const bool is_quiet = most_bytes < heap_library::kRingBytes / 32 && starting_.empty();
    if (is_busy || is_quiet) read_ns_ = is_busy ? 0 : 2 * read_ns_;
    read_ns_ = std::clamp(read_ns_, kShortestReadNs, kLongestReadNs);
    if (time_ns >= updated_ns_ + kRateUpdateNs) update(time_ns, output);
  }

  void tick(uint64_t time_ns, perf::TracerOutput& output) override {
    std::vector<uint32_t> late;
    for (const auto& [pid, program] : starting_) {
      if (program.time_ns + kLongestStartNs < time_ns) late.push_back(pid);
    }
    for (const uint32_t pid : late) {
      // A slow board may still be loading its other libraries.
      if (attach_through_proc(static_cast<pid_t>(pid), output) || !is_loaded_in(pid))
        give_up_on(pid);
    }
  }

  void finish(uint64_t time_ns, perf::TracerOutput& output) override {
    for (auto& [pid, process] : processes_) {
      process.finish(
          time_ns,
          process.has_exited() ? wire::HeapChanges::ENDING_EXIT : wire::HeapChanges::ENDING_NONE,
          output);
    }
    processes_.clear();
    missed_.report(output.writer());
    report_daemon(output.writer());
  }

 private:
  struct StartingProgram {
    std::string name;
    uint64_t time_ns;
  };

  void report_daemon(output::RecordWriter& writer) const {
    if (command_pid_ == 0 || target::start_ticks(static_cast<pid_t>(command_pid_))) return;
    for (const uint32_t pid : recent_children_) {
      if (!is_loaded_in(static_cast<pid_t>(pid))) continue;
      return writer.add_notice(
          {"heap-daemon", "the command exited, but left " + target::thread_name(pid) +
                              " running in the background; record that with --alloc -p " +
                              std::to_string(pid) + ", or keep the command in the foreground"});
    }
  }

  uint32_t read(PreloadedProcess& process, uint64_t until_ns, perf::TracerOutput& output) {
    if (!process.has_unread()) return 0;
    const uint64_t cpu_ns = os::now_ns(CLOCK_THREAD_CPUTIME_ID);
    const uint32_t stacks = stacks_.written();
    const auto [samples, bytes] = process.read(until_ns, output);
    spending_.ring_bytes += bytes;
    spending_.new_stacks += stacks_.written() - stacks;
    spending_.cpu_ns += os::now_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
    // The program makes a system call for each sample, and copies a kilobyte in about that time.
    spending_.cpu_ns += system_call_ns_ * (samples + bytes / 1024);
    return bytes;
  }

  // Null unless the process is followed, and had its memory by that time.
  PreloadedProcess* catch_up_with(uint32_t pid, uint64_t time_ns, perf::TracerOutput& output) {
    const auto found = processes_.find(pid);
    if (found == processes_.end() || time_ns < found->second.marked_ns()) return nullptr;
    read(found->second, time_ns, output);
    return &found->second;
  }

  void end(uint32_t pid, uint64_t time_ns, wire::HeapChanges::Ending ending,
           perf::TracerOutput& output) {
    if (PreloadedProcess* process = catch_up_with(pid, time_ns, output)) {
      process->finish(time_ns, ending, output);
      processes_.erase(pid);
    }
  }

  void update(uint64_t time_ns, perf::TracerOutput& output) {
    const uint64_t passed_ns = time_ns - std::exchange(updated_ns_, time_ns);
    for (auto& [pid, process] : processes_) {
      process.rates().report(budget_.site_bytes_per_second(), passed_ns, spending_);
    }
    budget_.update(std::exchange(spending_, {}), passed_ns);
    for (auto next = processes_.begin(); next != processes_.end();) {
      auto& [pid, process] = *next++;
      if (process.has_exited()) {
        end(pid, time_ns, wire::HeapChanges::ENDING_EXIT, output);
        continue;
      }
      process.update_rates(budget_.site_bytes_per_second(), time_ns);
      process.write_if_due(time_ns, output.writer());
    }
  }

  void on_mapping(const target::CodeMapping& mapping, perf::TracerOutput& output) {
    if (mapping.path.starts_with(marked_memory::kHeapMarker)) {
      return attach(mapping, /*is_new=*/mapping.time_ns >= ledger_.start_ns, output);
    }
    if (catch_up_with(mapping.pid, mapping.time_ns, output)) stacks_.forget(mapping.pid);
  }

  void on_comm(const wire::ThreadName& comm, uint64_t time_ns, perf::TracerOutput& output) {
    catch_up_with(comm.pid(), time_ns, output);
    if (!comm.exec()) return;
    if (command_pid_ == 0 && !environment_.empty()) command_pid_ = comm.pid();
    end(comm.pid(), time_ns, wire::HeapChanges::ENDING_EXEC, output);
    give_up_on(comm.pid());
    if (!processes_.contains(comm.pid())) starting_[comm.pid()] = {comm.name(), time_ns};
    read_ns_ = kShortestReadNs;
  }

  void on_task(const perf::RingRecord& record, perf::TracerOutput& output) {
    const wire::Fork task = perf::parse_fork(record);
    const bool is_first_thread = task.tid() == task.pid();
    if (is_first_thread) give_up_on(task.pid());
    if (is_first_thread && record.type == PERF_RECORD_FORK) {
      recent_children_.push_front(task.pid());
      if (recent_children_.size() > kChildrenRemembered) recent_children_.pop_back();
      // Its number is another's now.
      return end(task.pid(), record.time_ns, wire::HeapChanges::ENDING_EXIT, output);
    }
    PreloadedProcess* process = catch_up_with(task.pid(), record.time_ns, output);
    if (process == nullptr) return;
    process->on_thread(record, task.tid());
    // Brief processes must not pile up. Later threads' samples go under the first one's mappings.
    if (process->has_exited())
      end(task.pid(), record.time_ns, wire::HeapChanges::ENDING_EXIT, output);
  }

  void give_up_on(uint32_t pid) {
    const auto program = starting_.extract(pid);
    if (program && names_bystanders_) missed_.add(Missed::kNotLoaded, program.mapped().name);
  }

  bool attach_through_proc(pid_t pid, perf::TracerOutput& output) {
    for (const target::CodeMapping& mapping : target::code_mappings(pid)) {
      if (!mapping.path.starts_with(marked_memory::kHeapMarker)) continue;
      attach(mapping, /*is_new=*/starting_.contains(pid), output);
      return true;
    }
    return false;
  }

  void attach(const target::CodeMapping& marker, bool is_new, perf::TracerOutput& output) {
    if (const auto known = processes_.find(marker.pid); known != processes_.end()) {
      if (known->second.inode() == marker.inode) return;
      end(marker.pid, marker.time_ns, wire::HeapChanges::ENDING_EXEC, output);
      if (processes_.contains(marker.pid)) return;  // It is that of a later program.
    }
    const auto program = starting_.extract(marker.pid);
    const auto miss = [&](Missed why) {
      missed_.add(why, program ? program.mapped().name : target::thread_name(marker.pid));
    };
    if (!marked_memory::is_named(marker, FLAME_HEAP_FILE)) return miss(Missed::kOtherRelease);
    if (processes_.size() == kMostProcesses) return miss(Missed::kTooMany);
    base::UniqueFd file = marked_memory::open_in_process(marker, sizeof(SharedHeap));
    if (!file && is_new) file = mailbox_.claim(marker, sizeof(SharedHeap));
    // The lock lasts as long as the mapping, so it goes with an agent that is killed.
    if (file && ::flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      return miss(Missed::kTaken);
    }
    auto memory = marked_memory::map<SharedHeap>(file);
    if (!memory) return miss(Missed::kUnreachable);
    if (memory->is_bypassed != 0) miss(Missed::kBypassed);
    if (is_new && memory->is_unheard != 0) miss(Missed::kLate);
    processes_.try_emplace(marker.pid, marker, std::move(memory), is_new, ledger_, stacks_);
    read_ns_ = kShortestReadNs;
  }

  bool names_bystanders_;
  std::vector<std::string> environment_;
  marked_memory::Mailbox mailbox_{FLAME_HEAP_MAILBOX};
  heap::HeapLedger ledger_;
  heap::HeapStacks stacks_;
  std::map<uint32_t, PreloadedProcess> processes_;
  std::map<uint32_t, StartingProgram> starting_;  // Since an exec, and until a marker.
  MissedHeaps missed_;
  uint32_t command_pid_ = 0;
  std::deque<uint32_t> recent_children_;
  SamplingBudget budget_;
  SamplingBudget::Spending spending_;
  uint64_t system_call_ns_ = time_system_call_ns();
  uint64_t updated_ns_ = 0;
  uint64_t read_ns_ = kShortestReadNs;
};

}  // namespace

bool is_loaded_in(pid_t pid) {
  return std::ranges::any_of(target::code_mappings(pid), is_library);
}

std::unique_ptr<perf::Tracer> make_preload_tracer(const perf::TracerContext& context) {
  return std::make_unique<PreloadTracer>(context);
}

}  // namespace flame::agent::preload
