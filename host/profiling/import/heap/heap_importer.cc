#include "host/profiling/import/heap/heap_importer.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <tuple>

#include "host/profiling/import/heap/allocator_frames.h"
#include "host/profiling/model/known_fields.h"
#include "host/support/text.h"
#include "host/support/units.h"
#include "proto/heap.pb.h"

namespace flame::host::heap {
namespace {

// Of all the bytes and objects in a recording, so that no sum of them can overflow.
constexpr uint64_t kBudget = uint64_t{1} << 62;
constexpr int kMostMappings = 256;
constexpr size_t kMostNameBytes = 256;
// An agent writes a stack again in each chunk, and a lot within ten seconds of its blocks.
constexpr uint64_t kStackLifeNs = 60 * base::kNsPerSecond;
// What analysing a process's growth takes.
constexpr uint64_t kProcessBytes = 4096;

constexpr uint64_t kYoungPartOfRun = 10;
// A process that exited is still worth showing if it did so within this of the end,
constexpr uint64_t kNearEndPartOfRun = 50;
constexpr uint64_t kLeastNearEndNs = 250 * base::kNsPerMs;
constexpr uint64_t kMostNearEndNs = base::kNsPerSecond;
// or if its program had run for this long in all, like a service that ran out of memory and was
// restarted. Brief runs do not add to that.
constexpr uint64_t kLongLifePartOfRun = 4;
constexpr uint64_t kLeastLongLifeNs = 10 * base::kNsPerSecond;
constexpr uint64_t kBriefLifeNs = 3 * base::kNsPerSecond;

std::string share_text(double part, double whole) {
  const double percent = whole > 0 ? 100 * std::min(part / whole, 1.0) : 0;
  return percent < 0.1 ? "under 0.1%" : fmt::format("{:.1f}%", percent);
}

// What a block's age is measured against. All that a brief process allocates late is young.
uint64_t run_ns_of(const model::HeapProcess& process, uint64_t recording_start_ns) {
  const uint64_t life_ns = process.end_ns - process.start_ns;
  return life_ns >= kBriefLifeNs ? life_ns : process.end_ns - recording_start_ns;
}

// A negative amount adds.
uint64_t less(uint64_t amount, int64_t freed) {
  const auto taken = static_cast<uint64_t>(freed);
  return freed < 0 ? amount - taken : amount - std::min(amount, taken);
}

// The end of the last damage, before which a block's free may have been lost.
std::optional<uint64_t> damage_end_ns(const model::Profile& profile) {
  std::optional<uint64_t> end_ns;
  for (const model::MissingSamples& gap : profile.gaps) {
    if (gap.cause != model::MissingSamples::Cause::kDamage) continue;
    end_ns = std::max(end_ns.value_or(0), gap.to_ns);
  }
  return end_ns;
}

}  // namespace

// Each of the samples stands for an equal part, and was drawn with a chance of samples / objects.
double HeapImporter::Lot::variance() const {
  if (samples == 0 || objects <= samples) return 0;
  const auto count = static_cast<double>(samples);
  const auto size = static_cast<double>(bytes);
  return size * size / count * (1 - count / static_cast<double>(objects));
}

void HeapImporter::Lot::add_to(model::Measure& measure) const {
  measure.add({time_ns, thread, model::kUnknownCpu, stack, bytes});
  measure.objects.push_back(objects);
}

void HeapImporter::add_stack(uint32_t number, model::StackId stack, model::ThreadId thread,
                             uint64_t time_ns) {
  stacks_[number] = {stack, thread, time_ns};
}

uint32_t HeapImporter::process_for(uint32_t pid, uint64_t time_ns) {
  const auto [known, is_new] = running_.try_emplace(pid, processes_.size());
  if (is_new) {
    Process& process = processes_.emplace_back();
    process.thread = table_.thread(pid, pid);
    process.start_ns = time_ns;
    process.part_start_ns = part_start_ns_;
  }
  processes_[known->second].end_ns = time_ns;
  return known->second;
}

bool HeapImporter::take_from_budget(uint64_t bytes, uint64_t objects) {
  const uint64_t amount = std::max(bytes, objects);
  const bool fits = amount <= (kBudget - budget_used_) / 4;
  if (fits) budget_used_ += amount;
  refused_ += fits ? 0 : 1;
  return fits;
}

void HeapImporter::add_lot(const wire::HeapChanges& changes, int index, uint32_t process,
                           uint64_t time_ns) {
  const wire::HeapLot& from = changes.lots(index);
  // In a piece, such a lot was allocated before its start.
  if (is_piece_ && !stacks_.contains(from.stack())) return;
  // Thinning can leave a lot with more live bytes than it allocated.
  if (!take_from_budget(std::max(from.bytes(), from.live_bytes()),
                        std::max(from.objects(), from.live_objects()))) {
    return;
  }
  const uint64_t age_ns =
      std::min(from.age_us(), (time_ns - part_start_ns_) / base::kNsPerUs) * base::kNsPerUs;
  Lot lot{time_ns - age_ns, from.live_bytes(), from.live_objects(), from.live_samples(), process};
  const auto stack = stacks_.find(from.stack());
  const bool has_stack = stack != stacks_.end();
  lot.stack = has_stack ? stack->second.id : builder_.truncated_root();
  // By now the thread may have the name of the next program.
  const bool has_old_name = has_stack && changes.ending() == wire::HeapChanges::ENDING_EXEC &&
                            builder_.profile().threads[stack->second.thread].tid == from.tid();
  lot.thread = has_old_name ? stack->second.thread : table_.thread(changes.pid(), from.tid());
  processes_[process].start_ns = std::min(processes_[process].start_ns, lot.time_ns);

  model::Measure& alloc = builder_.profile().measures[alloc_];
  alloc.add({lot.time_ns, lot.thread, model::kUnknownCpu, lot.stack, from.bytes()});
  alloc.objects.push_back(from.objects());
  requested_bytes_ += static_cast<double>(from.bytes());
  if (lot.samples == 0) return;
  if (!lots_.try_emplace(changes.first_lot() + index, lot).second) {
    ++refused_;
    return;
  }
  changes_.push_back(
      {time_ns, static_cast<int64_t>(lot.bytes), lot.variance(), process, lot.thread, lot.stack});
}

void HeapImporter::add_free(const wire::HeapFree& free, uint64_t number, uint64_t time_ns) {
  const auto known = lots_.find(number);
  if (known == lots_.end()) return;  // Damage took the lot.
  const auto gain = [](int64_t freed) { return freed < 0 ? -static_cast<uint64_t>(freed) : 0; };
  if (!take_from_budget(gain(free.bytes()), gain(free.objects()))) return;
  Lot& lot = known->second;
  const Lot before = lot;
  lot.samples -= std::min(lot.samples, free.samples());
  lot.bytes = lot.samples == 0 ? 0 : less(lot.bytes, free.bytes());
  lot.objects = less(lot.objects, free.objects());
  changes_.push_back({time_ns, static_cast<int64_t>(lot.bytes - before.bytes),
                      lot.variance() - before.variance(), lot.process, lot.thread, lot.stack});
  if (lot.bytes < before.bytes) {
    Turnover& turnover = turnovers_[{lot.process, lot.stack}];
    turnover.bytes += before.bytes - lot.bytes;
    turnover.longest_life_ns = std::max(turnover.longest_life_ns, time_ns - lot.time_ns);
  }
  if (lot.samples == 0) lots_.erase(known);
}

// Leaves one for each stack of each thread, at the time of the last.
void HeapImporter::sum_changes(size_t first, size_t end) {
  if (first == end) return;
  const uint64_t time_ns = changes_[end - 1].time_ns;
  const auto key = [](const model::HeapChange& change) {
    return std::tuple(change.process, change.thread, change.stack);
  };
  std::ranges::stable_sort(changes_.begin() + first, changes_.begin() + end, {}, key);
  size_t kept = first;
  for (size_t at = first; at < end;) {
    model::HeapChange sum = changes_[at];
    for (++at; at < end && key(changes_[at]) == key(sum); ++at) {
      sum.bytes += changes_[at].bytes;
      sum.variance += changes_[at].variance;
    }
    sum.time_ns = time_ns;
    if (sum.bytes != 0) changes_[kept++] = sum;
  }
  changes_.erase(changes_.begin() + kept, changes_.begin() + end);
}

void HeapImporter::add(const wire::HeapChanges& changes, uint64_t time_ns) {
  time_ns = latest_ns_ = std::max(latest_ns_, time_ns);
  const uint32_t index = process_for(changes.pid(), time_ns);
  const size_t first_free = changes_.size();
  uint64_t number = changes.first_lot();
  for (const wire::HeapFree& free : changes.frees()) {
    add_free(free, number -= free.lots_back(), time_ns);
  }
  sum_changes(first_free, changes_.size());
  for (int lot = 0; lot < changes.lots_size(); ++lot) add_lot(changes, lot, index, time_ns);
  lost_samples_ += static_cast<double>(changes.lost_samples());
  lost_bytes_ += static_cast<double>(changes.lost_bytes());
  lost_frees_ += static_cast<double>(changes.lost_frees());

  Process& process = processes_[index];
  process.has_execed = changes.ending() == wire::HeapChanges::ENDING_EXEC;
  if (!process.has_execed) process.thread = table_.thread(changes.pid(), changes.pid());
  process.has_ending = changes.ending() != wire::HeapChanges::ENDING_NONE;
  if (process.has_ending) running_.erase(changes.pid());
}

void HeapImporter::add(const wire::ProcessMemory& memory, uint64_t time_ns) {
  time_ns = latest_ns_ = std::max(latest_ns_, time_ns);
  const auto bounded = [](uint64_t bytes) { return std::min(bytes, kBudget / kMostMappings); };
  Process& process = processes_[process_for(memory.pid(), time_ns)];
  process.memory.push_back(
      {time_ns, bounded(memory.rss_bytes()), bounded(memory.anonymous_bytes())});
  memory_list_bytes_ += sizeof(model::MemoryReading);
  if (!memory.lists_mappings()) return;
  model::MappingList list{time_ns};
  for (int at = 0; at < std::min(memory.mappings_size(), kMostMappings); ++at) {
    const wire::AnonymousMapping& from = memory.mappings(at);
    list.mappings.push_back({from.start(), std::min(from.length(), UINT64_MAX - from.start()),
                             bounded(from.used_bytes()),
                             support::valid_utf8(from.name().substr(0, kMostNameBytes))});
    memory_list_bytes_ += sizeof(model::AnonymousMapping) + list.mappings.back().name.size();
  }
  std::ranges::sort(list.mappings, {}, &model::AnonymousMapping::start);
  process.mapping_lists.push_back(std::move(list));
}

void HeapImporter::note_exit(uint32_t pid, uint64_t time_ns) {
  const auto known = running_.find(pid);
  if (known != running_.end()) processes_[known->second].main_exit_ns = time_ns;
}

void HeapImporter::begin_part(uint64_t last_end_ns, uint64_t start_ns) {
  for (; first_of_part_ < processes_.size(); ++first_of_part_) {
    processes_[first_of_part_].part_end_ns = std::max(last_end_ns, latest_ns_);
  }
  for (const auto& [number, lot] : std::exchange(lots_, {})) earlier_lots_.push_back(lot);
  stacks_ = decltype(stacks_)();
  running_ = decltype(running_)();
  part_start_ns_ = latest_ns_ = std::max(latest_ns_, start_ns);
}

void HeapImporter::forget_through(uint64_t time_ns, const std::function<void()>& renumber) {
  forgotten_ns_ = time_ns;
  const auto is_gone = [&](uint32_t index) {
    const Process& process = processes_[index];
    return process.has_ending && process.end_ns + kMostNearEndNs < time_ns;
  };
  erase_if(lots_, [&](const auto& entry) { return is_gone(entry.second.process); });
  erase_if(stacks_,
           [&](const auto& entry) { return entry.second.time_ns + kStackLifeNs < time_ns; });
  std::erase_if(changes_, [&](const model::HeapChange& change) { return is_gone(change.process); });
  sum_changes(0, std::ranges::upper_bound(changes_, time_ns, {}, &model::HeapChange::time_ns) -
                     changes_.begin());

  const std::vector<model::StackNode> old_stacks = builder_.profile().stacks;
  const std::vector<model::Thread> old_threads = builder_.profile().threads;
  renumber();
  turnovers_.clear();
  std::vector<model::StackId> new_ids(old_stacks.size(), model::kEmptyStack);
  std::vector<model::StackId> missing;
  const auto renew = [&](model::StackId& stack, model::ThreadId& thread) {
    thread = builder_.thread(old_threads[thread]);
    for (model::StackId id = stack; id != model::kEmptyStack && new_ids[id] == model::kEmptyStack;
         id = old_stacks[id].parent) {
      missing.push_back(id);
    }
    for (; !missing.empty(); missing.pop_back()) {
      const model::StackNode& node = old_stacks[missing.back()];
      new_ids[missing.back()] = builder_.stack(new_ids[node.parent], node.frame);
    }
    stack = new_ids[stack];
  };
  for (auto& [number, stack] : stacks_) renew(stack.id, stack.thread);
  for (auto& [number, lot] : lots_) renew(lot.stack, lot.thread);
  for (Lot& lot : earlier_lots_) renew(lot.stack, lot.thread);
  for (model::HeapChange& change : changes_) renew(change.stack, change.thread);
  for (Process& process : processes_) {
    process.thread = builder_.thread(old_threads[process.thread]);
    const auto is_old = [&](const auto& reading) { return reading.time_ns < time_ns; };
    std::erase_if(process.memory, is_old);
    std::erase_if(process.mapping_lists, is_old);
  }
}

model::HeapProcess HeapImporter::settled(const Process& process, uint64_t end_ns) {
  model::HeapProcess result = process;  // NOLINT(cppcoreguidelines-slicing)
  end_ns = std::min(end_ns, process.part_end_ns);
  // Records that go on after the main thread's exit show that other threads do.
  const bool has_ended =
      process.has_ending ||
      (process.main_exit_ns && process.end_ns <= *process.main_exit_ns + kMostNearEndNs);
  if (!has_ended) result.end_ns = end_ns;
  result.has_exited = has_ended && !process.has_execed;
  const uint64_t run_ns = end_ns - process.part_start_ns;
  const uint64_t near_ns = std::clamp(run_ns / kNearEndPartOfRun, kLeastNearEndNs, kMostNearEndNs);
  result.lasted = !process.has_execed && result.end_ns + near_ns >= end_ns;
  return result;
}

void HeapImporter::keep_long_running_programs(model::HeapHistory& history,
                                              const model::Profile& profile) const {
  const auto life_ns = [](const model::HeapProcess& process) {
    const uint64_t ns = process.end_ns - process.start_ns;
    return ns >= kBriefLifeNs ? ns : 0;
  };
  boost::unordered_flat_map<model::StringId, uint64_t> program_ns;
  for (const model::HeapProcess& process : history.processes) {
    program_ns[profile.threads[process.thread].process_name] += life_ns(process);
  }
  for (size_t index = 0; index < processes_.size(); ++index) {
    model::HeapProcess& process = history.processes[index];
    if (process.lasted || life_ns(process) == 0) continue;
    const uint64_t run_ns =
        std::min(history.to_ns, processes_[index].part_end_ns) - processes_[index].part_start_ns;
    process.lasted = program_ns[profile.threads[process.thread].process_name] >=
                     std::max(run_ns / kLongLifePartOfRun, std::min(kLeastLongLifeNs, run_ns / 2));
    history.ended_early += process.lasted ? 0 : 1;
  }
}

// A buffer that is resized again and again is always young. For each stack whose live bytes never
// fell and went on growing, this gives those that it had before the run's last part.
boost::unordered_flat_map<HeapImporter::ProcessAndStack, uint64_t> HeapImporter::grown_bytes(
    const model::HeapHistory& history) const {
  struct Course {
    uint64_t time_ns = 0;
    int64_t bytes = 0;
    int64_t settled = 0;  // Before the changes at time_ns, of which the frees come first.
    std::array<int64_t, 3> marks{};  // At a third and a half of its life, and before the last part.
    bool has_fallen = false;
  };
  boost::unordered_flat_map<ProcessAndStack, Course> courses;
  for (const model::HeapChange& change : history.changes) {
    const model::HeapProcess& process = history.processes[change.process];
    Course& course = courses[{change.process, change.stack}];
    if (std::exchange(course.time_ns, change.time_ns) != change.time_ns) {
      course.has_fallen |= course.bytes < std::exchange(course.settled, course.bytes);
    }
    course.bytes += change.bytes;
    const uint64_t life_ns = process.end_ns - process.start_ns;
    const uint64_t young_ns =
        run_ns_of(process, processes_[change.process].part_start_ns) / kYoungPartOfRun;
    const std::array marks_ns = {process.start_ns + life_ns / 3, process.start_ns + life_ns / 2,
                                 process.end_ns - young_ns};
    for (size_t mark = 0; mark < marks_ns.size(); ++mark) {
      if (change.time_ns <= marks_ns[mark]) course.marks[mark] = course.bytes;
    }
  }
  boost::unordered_flat_map<ProcessAndStack, uint64_t> grown;
  for (const auto& [key, course] : courses) {
    const auto [at_third, at_half, before_young] = course.marks;
    if (!course.has_fallen && course.bytes >= course.settled && at_third > 0 &&
        course.bytes > at_half && before_young >= at_third / 2 * 3) {
      grown[key] = before_young;
    }
  }
  return grown;
}

// `lots` are in order of time.
model::Measure HeapImporter::leaks_among(const std::vector<Lot>& lots,
                                         const model::HeapHistory& history,
                                         const model::Profile& profile) const {
  boost::unordered_flat_map<ProcessAndStack, uint64_t> live_bytes;
  for (const Lot& lot : lots) live_bytes[{lot.process, lot.stack}] += lot.bytes;
  const auto grown = grown_bytes(history);
  boost::unordered_flat_map<ProcessAndStack, bool> is_left_out;
  model::Measure leaks = model::make_measure(model::MeasureKind::kLeaks);
  for (const Lot& lot : lots) {
    const uint64_t end_ns = history.processes[lot.process].end_ns;
    const uint64_t run_ns =
        run_ns_of(history.processes[lot.process], processes_[lot.process].part_start_ns);
    const ProcessAndStack key{lot.process, lot.stack};
    if (const auto before = grown.find(key);
        before != grown.end() && lot.objects == 1 && lot.bytes == live_bytes[key]) {
      Lot earlier = lot;
      earlier.bytes = std::min(lot.bytes, before->second);
      earlier.add_to(leaks);
      continue;
    }
    const auto [left_out, is_oldest] = is_left_out.try_emplace(key);
    if (is_oldest) {
      // A cache's entries can outlive a tenth of a short run. They are young all the same if it has
      // been replaced whole, and even the oldest is no older than those that it freed.
      const auto found = turnovers_.find(key);
      const Turnover turnover = found == turnovers_.end() ? Turnover{} : found->second;
      left_out->second =
          is_runtime_reserve(profile, lot.stack) ||
          (turnover.bytes >= live_bytes[key] && turnover.longest_life_ns <= run_ns / 2 &&
           lot.time_ns + turnover.longest_life_ns / 4 * 5 >= end_ns);
    }
    if (!left_out->second && lot.time_ns + run_ns / kYoungPartOfRun <= end_ns) lot.add_to(leaks);
  }
  return leaks;
}

void HeapImporter::complete(model::Profile& profile) const {
  auto history = std::make_shared<model::HeapHistory>();
  history->to_ns = std::max(profile.origin.duration_ns, latest_ns_);
  history->from_ns = std::min(forgotten_ns_, history->to_ns);
  boost::unordered_flat_map<model::StackId, bool> is_reserve;
  for (const model::HeapChange& change : changes_) {
    const auto [known, is_new] = is_reserve.try_emplace(change.stack);
    if (is_new) known->second = is_runtime_reserve(profile, change.stack);
    if (!known->second) history->changes.push_back(change);
  }
  history->may_lack_frees = lost_frees_ > 0 || damage_end_ns(profile);
  for (const Process& process : processes_) {
    history->processes.push_back(settled(process, history->to_ns));
  }
  keep_long_running_programs(*history, profile);

  std::vector<Lot> lots = earlier_lots_;
  for (const auto& [number, lot] : lots_) lots.push_back(lot);
  std::erase_if(lots, [&](const Lot& lot) { return !history->processes[lot.process].lasted; });
  std::ranges::sort(lots, {}, [](const Lot& lot) {
    return std::tuple(lot.time_ns, lot.thread, lot.stack, lot.bytes, lot.objects);
  });
  model::Measure live = model::make_measure(model::MeasureKind::kHeap);
  for (const Lot& lot : lots) lot.add_to(live);
  warn_of_losses(profile, live);
  profile.measures.push_back(std::move(live));
  profile.measures.push_back(leaks_among(lots, *history, profile));
  profile.heap = std::move(history);
}

void HeapImporter::warn_of_losses(model::Profile& profile, const model::Measure& live) const {
  if (lost_samples_ > 0) {
    profile.warnings.push_back(
        {"heap-samples-lost",
         fmt::format("{} sampled allocations, which stood for {} of the bytes requested, could not "
                     "be recorded, so the heap's figures may be low; give the agent more CPU time "
                     "or a faster link, or use flameagent record",
                     support::grouped(lost_samples_, 0),
                     share_text(lost_bytes_, lost_bytes_ + requested_bytes_))});
  }
  if (lost_frees_ > 0) {
    double live_samples = 0;
    for (const auto& [number, lot] : lots_) live_samples += static_cast<double>(lot.samples);
    for (const Lot& lot : earlier_lots_) live_samples += static_cast<double>(lot.samples);
    profile.warnings.push_back(
        {"heap-frees-lost",
         fmt::format("{} frees may have been missed, so as much as {} of the blocks that seem live "
                     "may not be, and may look like a leak; record again with more CPU time for "
                     "the agent, or with a larger -m if it used uprobes",
                     support::grouped(lost_frees_, 0), share_text(lost_frees_, live_samples))});
  }
  if (const std::optional<uint64_t> end_ns = damage_end_ns(profile)) {
    double older_bytes = 0;
    for (size_t row = 0; row < live.size() && live.time_ns[row] <= *end_ns; ++row) {
      older_bytes += static_cast<double>(live.weight[row]);
    }
    profile.warnings.push_back(
        {"heap-damaged",
         fmt::format("the damage may have hidden allocations and frees, so {} of the live bytes, "
                     "which are older, may only look like a leak; copy the file again, or keep to "
                     "later blocks with --time {}ms,",
                     share_text(older_bytes, static_cast<double>(model::total_weight(live))),
                     *end_ns / base::kNsPerMs + 1)});
  }
  if (refused_ > 0) {
    profile.warnings.push_back(
        {"heap-records-refused",
         fmt::format("{} of the heap's entries are left out, because their numbers are impossible; "
                     "record again",
                     support::grouped(refused_))});
  }
}

uint64_t HeapImporter::extra_bytes() const {
  // A completed profile has a copy of the changes, and two rows for each live lot.
  return (stacks_.size() + turnovers_.size()) * 3 * sizeof(Stack) +
         (lots_.size() + earlier_lots_.size()) * 4 * sizeof(Lot) +
         changes_.size() * 2 * sizeof(model::HeapChange) + processes_.size() * kProcessBytes +
         2 * memory_list_bytes_;
}

}  // namespace flame::host::heap
