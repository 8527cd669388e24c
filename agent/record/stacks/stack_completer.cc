#include "agent/record/stacks/stack_completer.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>

#include "agent/os/system.h"
#include "agent/target/processes.h"
#include "common/arch/arch.h"
#include "common/options/stack_copy.h"

namespace flame::agent::stacks {
namespace {

// What a slow board takes from the start of a sample to the next thread, with room to spare.
constexpr uint64_t kPromptNs = 500'000;
// A board that is slower still is allowed this many times its best.
constexpr uint64_t kPromptFactor = 4;
// While the sampled thread is held in the kernel.
constexpr uint64_t kLongestDelayNs = 20 * base::kNsPerMs;
// Longer than any read of its own. A helper that is this late waits behind a real-time thread.
constexpr std::chrono::milliseconds kStarvedAfter(60);
// Reads may take at most 1/N of a CPU, after a first burst.
constexpr uint64_t kReadingRest = 8;
constexpr uint64_t kBurstNs = 2 * base::kNsPerSecond;
constexpr uint64_t kTouchIntervalNs = 10 * base::kNsPerMs;

long switches_of_this_thread() {
  rusage usage{};
  ::getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw + usage.ru_nivcsw;
}

bool is_real_time(uint32_t tid) {
  const int policy = ::sched_getscheduler(static_cast<pid_t>(tid)) & ~SCHED_RESET_ON_FORK;
  return policy != SCHED_OTHER && policy != SCHED_BATCH && policy != SCHED_IDLE;
}

// A copy that stopped at an untouched page needs no more room, but a helper until it is touched.
uint64_t copy_needed_for(const perf::SampledStack& stack, std::span<const AddressRange> missing) {
  const uint64_t bytes = missing.front().end - stack.stack_pointer;
  const bool goes_on =
      missing.size() == 1 && missing.front().start - stack.stack_pointer <= stack.copy.size();
  return goes_on && bytes > stack.area.size() ? bytes : StackCompleter::kNoCopyWould;
}

bool is_on_cpu(uint32_t cpu) {
  return ::sched_getcpu() == static_cast<int>(cpu);
}

// Another CPU may take a preempted thread, and run it during the read.
class MigrationCheck {
 public:
  explicit MigrationCheck(const perf::SampledStack& stack)
      : pid_(static_cast<pid_t>(stack.pid)), tid_(static_cast<pid_t>(stack.tid)) {
    if (has_other_cpus()) switches_ = target::context_switches(tid_);
  }

  // Call on that CPU. A thread that is queued there is not running, and if it has not left a CPU
  // since the check began, it has not been on one.
  bool has_waited_on(uint32_t cpu) const {
    if (!has_other_cpus()) return true;
    const target::ProcStat stat(target::proc_path(pid_, "task/" + std::to_string(tid_) + "/stat"));
    return stat.numbers[target::ProcStat::kCpu] == cpu && switches_ &&
           target::context_switches(tid_) == switches_;
  }

 private:
  static bool has_other_cpus() {
    static const bool has_others = ::sysconf(_SC_NPROCESSORS_CONF) != 1;
    return has_others;
  }

  pid_t pid_;
  pid_t tid_;
  std::optional<uint64_t> switches_;
};

}  // namespace

StackCompleter::StackCompleter(const perf::Ring& ring, uint32_t cpu, Context context)
    : cpu_(cpu), context_(std::move(context)), follower_(ring.follower()) {
  if (arch::kNative.undercounts_stack_copies) recovery_.emplace(ring.data(), os::page_bytes());
}

void StackCompleter::set_signals(std::span<const int> events, bool is_on) {
  try {
    if (is_on && !events.empty() && !helper_) helper_.emplace(cpu_, [this] { on_signal(); });
  } catch (const std::system_error&) {
    // Out of threads, which costs only the outer frames.
  }
  if (!helper_) return;
  is_signalled_ = is_on;
  for (const int event : events) helper_->set_signal(event, is_on);
  is_on ? helper_->post() : helper_->recall();
}

void StackCompleter::on_signal() {
  const uint64_t arrival_ns = os::now_ns();
  const long switches = switches_of_this_thread();
  try {
    const std::lock_guard lock(mutex_);
    arrival_ns_ = arrival_ns;
    switches_on_arrival_ = switches;
    came_straight_ = waiting_since_ns_ == 0 || switches <= switches_before_waiting_ + 1;
    switches_before_waiting_ = switches;
    if (!signals_at_once_) signals_at_once_ = kernel_signals_at_once();
    inspect_up_to_head(/*is_helper=*/true);
    waiting_since_ns_ = os::now_ns();
  } catch (const std::exception&) {
    // The ring's reader meets the same record, and ends the recording.
  }
}

std::unique_lock<std::timed_mutex> StackCompleter::lock_for_reader() {
  std::unique_lock lock(mutex_, std::try_to_lock);
  if (lock || lock.try_lock_for(kStarvedAfter)) return lock;
  if (helper_) helper_->recall();
  lock.lock();
  return lock;
}

void StackCompleter::inspect_new_records() {
  auto lock = lock_for_reader();
  follower_.refresh();
  const std::optional<uint64_t> time_ns = follower_.front_time_ns();
  if (helper_ && helper_->is_posted() && time_ns && signals(follower_.front())) {
    const std::chrono::nanoseconds age(static_cast<int64_t>(os::now_ns() - *time_ns));
    if (age > kStarvedAfter) helper_->recall();
    // From another CPU, this thread may have come before the helper.
    if (age < std::chrono::nanoseconds(kPromptNs) && !is_on_cpu(cpu_)) {
      lock.unlock();
      std::this_thread::sleep_for(std::chrono::nanoseconds(kPromptNs) - age);
      lock = lock_for_reader();
    }
  }
  arrival_ns_ = os::now_ns();
  inspect_up_to_head(/*is_helper=*/false);
  repairs_.erase(repairs_.begin(), repairs_.begin() + static_cast<ptrdiff_t>(next_repair_));
  next_repair_ = 0;
  std::ranges::move(new_repairs_, std::back_inserter(repairs_));
  new_repairs_.clear();
}

const perf::EventSource* StackCompleter::source_of(const perf::RingRecord& record) {
  if (record.type != PERF_RECORD_SAMPLE) return nullptr;
  const uint64_t id = perf::parse_sample_id(record);
  if (std::exchange(last_id_, id) != id) last_source_ = context_.source_of(id);
  return last_source_;
}

bool StackCompleter::is_target(uint32_t pid) {
  if (pid != 0 && pid == last_target_) return true;
  if (!context_.is_target(pid)) return false;
  last_target_ = pid;
  return true;
}

bool StackCompleter::signals(const perf::RingRecord& record) {
  const perf::EventSource* source = source_of(record);
  return source != nullptr && source->measures_cpu_time();
}

void StackCompleter::inspect_up_to_head(bool is_helper) {
  last_target_ = 0;
  for (follower_.refresh(); follower_.front_time_ns(); follower_.pop()) {
    const perf::RingRecord record = follower_.front();
    const perf::EventSource* source = source_of(record);
    if (source == nullptr || source->attr.sample_regs_user == 0) {
      if (recovery_) recovery_->on_record(record.position, record.bytes());
      continue;
    }
    perf::StackRepair repair = inspect_sample(record, *source, is_helper);
    if (is_helper) repair.inspection_ns = os::now_ns() - std::max(arrival_ns_, record.time_ns);
    if (repair.is_empty()) continue;
    new_repairs_.push_back({record.position, std::move(repair)});
  }
}

perf::StackRepair StackCompleter::inspect_sample(const perf::RingRecord& record,
                                                 const perf::EventSource& source, bool is_helper) {
  perf::SampledStack stack = perf::parse_sampled_stack(record, source.attr);
  perf::StackRepair repair;
  if (recovery_ && stack.area.empty()) {
    recovery_->on_record(record.position, record.bytes());
  } else if (recovery_) {
    const uint64_t area_position =
        record.position + sizeof(perf_event_header) + (stack.area.data() - record.body.data());
    const uint64_t copied_bytes = recovery_->on_sample(
        record.position, record.bytes(),
        {area_position, stack.area.size(), stack.copy.size(), stack.stack_pointer});
    if (copied_bytes > stack.copy.size()) repair.stack_bytes = copied_bytes;
    stack.copy = stack.area.substr(0, copied_bytes);
  }
  repair.is_spare = source.pace == perf::EventSource::Pace::kFast &&
                    !fast_thinner_.keeps(source.worth, stack.tid);
  if (repair.is_spare || context_.reach_bytes == 0) return repair;
  const bool signals = source.measures_cpu_time();
  const bool is_full = !stack.area.empty() && stack.copy.size() == stack.area.size();
  if (stack.stack_pointer == 0 || !is_target(stack.pid)) {
    counts_.non_target_samples += signals;
    counts_.overlong_copies += is_full;
    return repair;
  }
  const bool went_first = signals && is_helper && signals_at_once_.value_or(false) &&
                          record.time_ns > waiting_since_ns_ && helper_ &&
                          helper_->has_preempted_since(record.time_ns);
  if (went_first && record.time_ns < arrival_ns_) {
    shortest_delay_ns_ = std::min(shortest_delay_ns_, arrival_ns_ - record.time_ns);
  }
  // A thread that has since gone tells nothing, unless it cannot have run any code of its own.
  const bool may_be_ending = stack.in_kernel && stack.copy.empty();
  repair.has_no_user_part = may_be_ending && went_first &&
                            arrival_ns_ < record.time_ns + kLongestDelayNs &&
                            OuterStackReader::has_exited_or_execed(stack);
  std::vector<AddressRange> missing;
  if (!repair.has_no_user_part) missing = find_missing(stack);
  counts_.samples += signals;
  if (signals && (may_be_ending || !missing.empty())) {
    ++(may_be_ending ? counts_.empty_stacks : counts_.short_stacks);
    if (!went_first && !has_use_for_helper_)
      has_use_for_helper_ = may_be_ending || !is_real_time(stack.tid);
  }
  if (missing.empty()) {
    counts_.overlong_copies += is_full;
    const uint64_t live_bytes = reader_.live_bytes(stack);
    if (live_bytes < stack.copy.size()) repair.stack_bytes = live_bytes;
    return repair;
  }
  counts_.needed_bytes = std::max(counts_.needed_bytes, copy_needed_for(stack, missing));
  if (went_first && has_not_resumed_here(record, stack) &&
      paid_until_ns_ < arrival_ns_ + kBurstNs) {
    read_outer_frames(stack, missing, repair);
  } else {
    for (const AddressRange range : missing) touch_untouched_pages(stack, range);
  }
  return repair;
}

std::vector<AddressRange> StackCompleter::find_missing(const perf::SampledStack& stack) {
  std::vector<AddressRange> missing = reader_.find_missing(stack);
  if (context_.reach_bytes == OuterStackReader::kFurthestBytes) return missing;
  // A size that the user has set is a limit.
  const AddressRange reach{stack.stack_pointer, stack.stack_pointer + context_.reach_bytes};
  std::erase_if(missing, [&](AddressRange range) { return !reach.contains(range.start); });
  for (AddressRange& range : missing) range.end = std::min(range.end, reach.end);
  return missing;
}

// The sample woke a real-time helper, which the scheduler runs before any ordinary thread returns
// to user mode. It does not if the helper is throttled, which shows as a delay.
//
// Nothing less will do. A thread can leave its callers in a microsecond, and the frames that it
// leaves behind stay in memory, so that the stack still looks like the sample's.
bool StackCompleter::has_not_resumed_here(const perf::RingRecord& record,
                                          const perf::SampledStack& stack) const {
  const uint64_t prompt_ns =
      std::clamp(kPromptFactor * shortest_delay_ns_, kPromptNs, kLongestDelayNs);
  return came_straight_ &&
         arrival_ns_ < record.time_ns + (stack.in_kernel ? kLongestDelayNs : prompt_ns) &&
         is_on_cpu(cpu_) && !is_real_time(stack.tid);
}

void StackCompleter::read_outer_frames(const perf::SampledStack& stack,
                                       std::span<const AddressRange> missing,
                                       perf::StackRepair& repair) {
  const uint64_t start_ns = os::now_ns();
  const MigrationCheck migration(stack);
  repair.outer = reader_.read(stack, missing);
  const bool has_waited = !repair.outer.empty() && migration.has_waited_on(cpu_);
  // While this thread was off the CPU, the sampled one may have been on it.
  switches_before_waiting_ = switches_of_this_thread();
  if (!has_waited || switches_before_waiting_ != switches_on_arrival_) repair.outer.clear();
  const uint64_t end_ns = os::now_ns();
  paid_until_ns_ = std::max(paid_until_ns_, start_ns) + kReadingRest * (end_ns - start_ns);
}

void StackCompleter::touch_untouched_pages(const perf::SampledStack& stack, AddressRange missing) {
  const uint64_t area_end = stack.stack_pointer + stack.area.size();
  if (missing.start < stack.stack_pointer || missing.start >= area_end) return;
  if (arrival_ns_ < next_touch_ns_) return;
  next_touch_ns_ = arrival_ns_ + kTouchIntervalNs;
  // The copy may yet be enlarged.
  const uint64_t furthest = stack.stack_pointer + options::kMaxStackCopyBytes;
  OuterStackReader::touch(stack, {missing.start, std::min(missing.end, furthest)});
}

const perf::StackRepair* StackCompleter::repair_at(uint64_t position) {
  for (; next_repair_ < repairs_.size(); ++next_repair_) {
    Repair& next = repairs_[next_repair_];
    if (next.position >= position) return next.position == position ? &next.repair : nullptr;
    next.repair.outer.clear();  // It may be large.
  }
  return nullptr;
}

StackCompleter::Counts StackCompleter::take_counts() {
  const auto lock = lock_for_reader();
  // Whatever kept it from its CPU may have gone.
  if (std::exchange(has_use_for_helper_, false) && is_signalled_ && helper_ &&
      !helper_->is_posted()) {
    helper_->post();
  }
  return std::exchange(counts_, {});
}

}  // namespace flame::agent::stacks
