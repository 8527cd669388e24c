#include "host/perf_data/perf_profile.h"

#include <algorithm>

#include "host/formats/input_limits.h"
#include "host/formats/perf_script_lines.h"
#include "host/formats/text_importer.h"
#include "host/perf_data/fields.h"
#include "host/support/text.h"
#include "proto/error.h"

namespace flame::perf_data {
namespace {

constexpr uint16_t kMiscDroppedByFilter = 1 << 15;
// Days of cycles. Only damage gives more, which would outweigh all else.
constexpr uint64_t kMaxPeriod = uint64_t{1} << 48;
// A child that maps code gets a copy of all its parent's mappings.
constexpr ExpansionLimit kCopiedRegions{4'000'000, 2};

// Rows come weighed by their periods, as in perf report. If all are equal, counting says the same.
void settle_weights(Measure& measure, const Event& event) {
  if (event.attr.freq != 0) measure.frequency_hz = event.attr.sample_freq;
  if (std::ranges::adjacent_find(measure.weight, std::not_equal_to()) != measure.weight.end()) {
    measure.unit = unit_of_periods(event.name);
    return;
  }
  if (measure.frequency_hz == 0 && measure.size() > 0) measure.period = measure.weight.front();
  std::ranges::fill(measure.weight, 1);
}

std::vector<Measure> shown_measures(std::vector<Measure> all, const std::vector<Event>& events) {
  std::vector<Measure> shown;
  for (size_t index = 0; index < all.size(); ++index) {
    if (events[index].is_dummy()) continue;
    settle_weights(shown.emplace_back(std::move(all[index])), events[index]);
  }
  // The first is the default view.
  std::stable_partition(shown.begin(), shown.end(),
                        [](const Measure& measure) { return measure.size() > 0; });
  return shown;
}

}  // namespace

PerfProfile::PerfProfile(const Description& description, const SearchPaths& paths)
    : description_(description),
      binaries_(paths, {}, builder_),
      files_(description, paths, binaries_),
      kernel_(description, paths, namer_),
      stacks_(description, binaries_, namer_, kernel_, builder_, shortfalls_) {
  Profile& profile = builder_.profile();
  profile.origin = description.origin;
  for (const Event& event : description.events) profile.measures.push_back({.name = event.name});
}

void PerfProfile::apply(const RawRecord& record, Stamp stamp) {
  switch (record.type) {
    case PERF_RECORD_SAMPLE:
      return add_sample(record, stamp);
    case kDeferredChainRecord:
      return add_deferred_chain(record);
    case PERF_RECORD_THROTTLE:
      ++throttles_;
      return;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
      return add_mapping(record);
    case PERF_RECORD_COMM:
      return add_thread_name(record);
    case PERF_RECORD_FORK:
      return add_fork(record);
    case PERF_RECORD_KSYMBOL:
      return add_kernel_symbol(record);
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
      return add_lost(record);
    default:
      return;
  }
}

void PerfProfile::count_damaged(const RawRecord& record) {
  shortfalls_.damaged_bytes += sizeof(perf_event_header) + record.body.size();
}

void PerfProfile::add_sample(const RawRecord& record, Stamp stamp) {
  const Event& event = description_.events[stamp.event];
  if (event.is_dummy()) return;
  std::optional<Sample> sample = read_sample(record, event);
  if (!sample || sample->period > kMaxPeriod) return count_damaged(record);
  if (stamp.time_ns != 0) {
    if (!start_ns_) start_ns_ = stamp.time_ns;
    elapsed_ns_ = std::max(stamp.time_ns, *start_ns_) - *start_ns_;
  }
  AddressSpace& space = processes_.address_space(sample->pid);
  files_.find_files(space);
  Rows rows = add_rows(*sample, stamp.event);
  const std::optional<uint64_t> cookie = sample->cookie;
  if (!cookie) return set_stack(rows, stacks_.stack_of(*sample, stamp.event, space));
  sample->registers = sample->stack = {};  // They point into the record.
  waiting_.emplace(*cookie, Waiting{*std::move(sample), stamp.event, space, std::move(rows)});
}

PerfProfile::Rows PerfProfile::add_rows(const Sample& sample, uint32_t event) {
  if (sample.counters.empty()) return {{event, add_row(event, sample, sample.period)}};

  // The leader samples for its group, and each member weighs what it has counted since.
  Rows rows;
  const bool is_inherited = description_.events[event].attr.inherit != 0;
  for (const auto& [id, value] : sample.counters) {
    const auto member = description_.event_by_id.find(id);
    if (member == description_.event_by_id.end()) continue;
    uint64_t& last = counters_[{id, is_inherited ? sample.tid : 0}];
    const uint64_t counted = value - std::exchange(last, value);
    if (counted == 0 || counted > kMaxPeriod) continue;
    rows.emplace_back(member->second, add_row(member->second, sample, counted));
  }
  return rows;
}

size_t PerfProfile::add_row(uint32_t event, const Sample& sample, uint64_t period) {
  Profile& profile = builder_.profile();
  profile.origin.duration_ns = std::max(profile.origin.duration_ns, elapsed_ns_);
  Measure& measure = profile.measures[event];
  measure.weight.push_back(period);
  measure.stack.push_back(kEmptyStack);
  measure.cpu.push_back(sample.cpu);
  measure.thread.push_back(processes_.thread(sample.pid, sample.tid));
  measure.time_ns.push_back(elapsed_ns_);
  return measure.size() - 1;
}

void PerfProfile::set_stack(const Rows& rows, StackId stack) {
  for (const auto& [event, row] : rows) builder_.profile().measures[event].stack[row] = stack;
}

void PerfProfile::add_deferred_chain(const RawRecord& record) {
  const std::optional<DeferredChain> chain = read_deferred_chain(record);
  if (!chain) return count_damaged(record);
  while (auto node = waiting_.extract(chain->cookie)) {
    Waiting& waiting = node.mapped();
    waiting.sample.user_chain = chain->user_chain;
    set_stack(waiting.rows, stacks_.stack_of(waiting.sample, waiting.event, waiting.space));
  }
}

void PerfProfile::add_mapping(const RawRecord& record) {
  std::optional<Mapping> mapping = read_mapping(record);
  if (!mapping) return count_damaged(record);
  const int mode = record.misc & PERF_RECORD_MISC_CPUMODE_MASK;
  if (mode == PERF_RECORD_MISC_KERNEL) {
    kernel_.map(*mapping);
  } else if (mode == PERF_RECORD_MISC_USER && mapping->is_code) {
    AddressSpace& space = processes_.address_space(mapping->pid);
    if (processes_.stops_sharing(mapping->pid)) copied_regions_ += space.regions().size();
    if (kCopiedRegions.is_passed(copied_regions_, description_.data.bytes)) {
      throw Error("its forks copy more mappings than is plausible");
    }
    files_.map(*std::move(mapping), space);
  }
}

void PerfProfile::add_thread_name(const RawRecord& record) {
  Fields fields(record.body);
  wire::ThreadName name;
  name.set_pid(fields.u32());
  name.set_tid(fields.u32());
  name.set_name(std::string(fields.last_text()));
  name.set_exec((record.misc & PERF_RECORD_MISC_COMM_EXEC) != 0);
  if (fields.overran()) return count_damaged(record);
  processes_.apply(name);
}

void PerfProfile::add_fork(const RawRecord& record) {
  Fields fields(record.body);
  wire::Fork fork;
  fork.set_pid(fields.u32());
  fork.set_parent_pid(fields.u32());
  fork.set_tid(fields.u32());
  fork.set_parent_tid(fields.u32());
  if (fields.overran()) return count_damaged(record);
  // perf made it up for a process that was already running, and lists its mappings next.
  if ((record.misc & PERF_RECORD_MISC_FORK_EXEC) != 0) fork.set_parent_pid(fork.pid());
  processes_.apply(fork);
}

// A BPF program or a trampoline.
void PerfProfile::add_kernel_symbol(const RawRecord& record) {
  Fields fields(record.body);
  wire::KernelSymbol symbol;
  symbol.set_start(fields.u64());
  symbol.set_length(fields.u32());
  if (fields.take<uint16_t>() == PERF_RECORD_KSYMBOL_TYPE_BPF) symbol.set_module("bpf");
  if ((fields.take<uint16_t>() & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER) != 0) symbol.set_length(0);
  symbol.set_name(std::string(fields.last_text()));
  if (fields.overran()) return count_damaged(record);
  namer_.apply(symbol);
}

void PerfProfile::add_lost(const RawRecord& record) {
  Fields fields(record.body);
  if (record.type == PERF_RECORD_LOST) {
    fields.u64();  // The event's id.
    lost_records_ += fields.u64();
  } else if ((record.misc & kMiscDroppedByFilter) == 0) {
    lost_samples_ += fields.u64();
  }
}

Profile PerfProfile::finish(const StreamEnd& end) {
  for (auto& [cookie, waiting] : waiting_) {
    set_stack(waiting.rows, stacks_.stack_of(waiting.sample, waiting.event, waiting.space));
  }
  Profile profile = std::move(builder_.profile());
  profile.measures = shown_measures(std::move(profile.measures), description_.events);
  // As it ends, a newer perf adds each event's total of the losses that the kernel has reported.
  profile.lost = shortfalls_.lost_in_ring = std::max(lost_records_, lost_samples_);
  shortfalls_.damaged_bytes += end.damaged_bytes;
  if (!description_.is_unfinished && !end.is_within_record) shortfalls_.end.emplace();

  std::vector<Warning> warnings;
  if (description_.is_unfinished) {
    warnings.push_back({"perf-data-unfinished",
                        "perf.data lacks its end, where the build ids are: perf was killed, or the "
                        "copy is truncated; copy it again, or stop perf with Ctrl-C"});
  }
  if (throttles_ > 0) {
    warnings.push_back(
        {"perf-data-throttled", "the kernel throttled sampling " + std::to_string(throttles_) +
                                    " times, so some samples are missing; lower perf's -F"});
  }
  stacks_.explain(profile, warnings);
  kernel_.explain(warnings);
  namer_.explain(warnings);
  files_.explain(warnings);
  std::ranges::move(explain_symbols(binaries_, profile), std::back_inserter(warnings));
  for (const Warning& warning : warnings) {
    profile.warnings.push_back({warning.code, valid_utf8(warning.text)});
  }
  warn_of_several_measures(profile, "events");
  check_valid(profile);
  return profile;
}

}  // namespace flame::perf_data
