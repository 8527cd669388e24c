#include "host/profiling/import/perf_data/perf_profile.h"

#include <algorithm>
#include <set>

#include "common/base/byte_reader.h"
#include "common/base/error.h"
#include "common/wire/shareable.h"
#include "host/profiling/model/importer.h"
#include "host/support/text.h"

namespace flame::host::perf_data {
namespace {

constexpr uint16_t kMiscDroppedByFilter = 1 << 15;
// Days of cycles. Only damage gives more, which would outweigh all else.
constexpr uint64_t kMaxPeriod = uint64_t{1} << 48;
constexpr model::ExpansionLimit kRegionBytes{256 << 20, 512};

// Rows come weighed by their periods, as in perf report. If all are equal, counting says the same.
void settle_weights(model::Measure& measure, const Event& event) {
  if (event.attr.freq != 0) measure.frequency_hz = event.attr.sample_freq;
  if (std::ranges::adjacent_find(measure.weight, std::not_equal_to()) != measure.weight.end()) {
    measure.unit = model::unit_of_periods(event.name);
    return;
  }
  if (measure.frequency_hz == 0 && measure.size() > 0) measure.period = measure.weight.front();
  std::ranges::fill(measure.weight, 1);
}

std::vector<model::Measure> shown_measures(std::vector<model::Measure> all,
                                           const std::vector<Event>& events) {
  std::vector<model::Measure> shown;
  for (size_t index = 0; index < all.size(); ++index) {
    if (events[index].is_dummy()) continue;
    settle_weights(shown.emplace_back(std::move(all[index])), events[index]);
  }
  // The first is the default view.
  std::stable_partition(shown.begin(), shown.end(),
                        [](const model::Measure& measure) { return measure.size() > 0; });
  return shown;
}

stacks::SampleConfig config_of(const Event& event, arch::Arch arch) {
  stacks::SampleConfig config{.arch = arch,
                              .call_graph = stacks::CallGraphMode::kNone,
                              .stack_copy_bytes = event.attr.sample_stack_user,
                              .max_stack = event.attr.sample_max_stack,
                              .period = event.attr.freq != 0 ? 0 : event.attr.sample_period};
  if (event.has(PERF_SAMPLE_REGS_USER) && event.has(PERF_SAMPLE_STACK_USER) &&
      arch != arch::Arch::kUnknown) {
    config.call_graph = stacks::CallGraphMode::kDwarf;
  } else if (event.has(PERF_SAMPLE_CALLCHAIN) && event.attr.exclude_callchain_user == 0) {
    config.call_graph = stacks::CallGraphMode::kCallchainOnly;
  }
  return config;
}

// perf samples SVE's VG, the number of 64-bit granules in a vector, after every other register.
uint32_t vector_bytes_of(const Event& event, std::string_view registers, arch::Arch arch) {
  constexpr int kVectorGranules = 46;
  if (arch != arch::Arch::kAarch64 || event.attr.sample_regs_user >> kVectorGranules != 1 ||
      registers.size() < sizeof(uint64_t)) {
    return 0;
  }
  return 8 * base::ByteReader(registers.substr(registers.size() - sizeof(uint64_t))).u32();
}

// Nothing marks where perf's own options end, so the program is told by a process of its name.
std::string started_program(const Description& description, const model::Profile& profile) {
  constexpr size_t kCommBytes = 15;
  const auto waits_for_exec = [](const Event& event) { return event.attr.enable_on_exec != 0; };
  if (std::ranges::none_of(description.events, waits_for_exec)) return "";
  std::set<std::string_view> names;
  for (const model::Thread& thread : profile.threads) names.insert(profile.strings[thread.name]);
  for (size_t index = 1; index < description.command_line.size(); ++index) {
    const std::string& word = description.command_line[index];
    if (names.contains(support::file_name_of(word).substr(0, kCommBytes))) {
      return support::valid_utf8(wire::program_name(word));
    }
  }
  return "";
}

}  // namespace

PerfProfile::PerfProfile(const Description& description, const binaries::SearchPaths& paths)
    : description_(description),
      resolver_(paths, builder_),
      files_(description, paths, resolver_.binaries()),
      kernel_(description, paths, resolver_) {
  model::Profile& profile = builder_.profile();
  profile.origin = description.origin;
  for (const Event& event : description.events) profile.measures.push_back({.name = event.name});
}

void PerfProfile::apply(const RawRecord& record, SampleId sample_id) {
  switch (record.type) {
    case PERF_RECORD_SAMPLE:
      return add_sample(record, sample_id);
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
  losses_.damaged_bytes += sizeof(perf_event_header) + record.body.size();
}

void PerfProfile::add_sample(const RawRecord& record, SampleId sample_id) {
  const Event& event = description_.events[sample_id.event];
  if (event.is_dummy()) return;
  std::optional<Sample> sample = read_sample(record, event);
  if (!sample || sample->period > kMaxPeriod) return count_damaged(record);
  if (sample_id.time_ns != 0) {
    if (!start_ns_) start_ns_ = sample_id.time_ns;
    elapsed_ns_ = std::max(sample_id.time_ns, *start_ns_) - *start_ns_;
  }
  const stacks::AddressSpace& space = processes_.address_space(sample->pid);
  files_.find_files(space);
  Rows rows = add_rows(*sample, sample_id.event);
  const std::optional<uint64_t> cookie = sample->cookie;
  if (!cookie) return set_stack(rows, stack_of(*sample, sample_id.event, space));
  sample->registers = sample->stack = {};  // They point into the record.
  deferred_.emplace(*cookie,
                    DeferredSample{*std::move(sample), sample_id.event, space, std::move(rows)});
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
  model::Profile& profile = builder_.profile();
  profile.origin.duration_ns = std::max(profile.origin.duration_ns, elapsed_ns_);
  model::Measure& measure = profile.measures[event];
  measure.add({elapsed_ns_, processes_.thread(sample.pid, sample.tid), sample.cpu,
               model::kEmptyStack, period});
  return measure.size() - 1;
}

model::StackId PerfProfile::stack_of(Sample& sample, uint32_t event_index,
                                     const stacks::AddressSpace& space) {
  const bool in_kernel = sample.mode == PERF_RECORD_MISC_KERNEL;
  if (!in_kernel && sample.mode != PERF_RECORD_MISC_USER) {
    ++losses_.samples;
    return resolver_.push_kernel_function(builder_.truncated_root(), "[guest or hypervisor]");
  }
  std::vector<uint64_t>& innermost = in_kernel ? sample.kernel_chain : sample.user_chain;
  if (innermost.empty()) innermost.push_back(sample.address);
  if (!sample.kernel_chain.empty()) kernel_.load();

  const Event& event = description_.events[event_index];
  const stacks::SampleRecord record{
      .pid = sample.pid,
      .in_kernel = in_kernel,
      .is_32_bit = sample.has_32_bit_registers && !arch::arch_info(description_.arch).is_32_bit(),
      .kernel_chain = sample.kernel_chain,
      .user_chain = sample.user_chain,
      .user = {event.attr.sample_regs_user,
               sample.registers,
               sample.stack,
               {},
               vector_bytes_of(event, sample.registers, description_.arch)}};
  return resolver_.resolve(record, config_of(event, description_.arch), space);
}

void PerfProfile::set_stack(const Rows& rows, model::StackId stack) {
  for (const auto& [event, row] : rows) builder_.profile().measures[event].stack[row] = stack;
}

void PerfProfile::add_deferred_chain(const RawRecord& record) {
  const std::optional<DeferredChain> chain = read_deferred_chain(record);
  if (!chain) return count_damaged(record);
  while (auto node = deferred_.extract(chain->cookie)) {
    DeferredSample& deferred = node.mapped();
    deferred.sample.user_chain = chain->user_chain;
    set_stack(deferred.rows, stack_of(deferred.sample, deferred.event, deferred.space));
  }
}

void PerfProfile::add_mapping(const RawRecord& record) {
  std::optional<Mapping> mapping = read_mapping(record);
  if (!mapping) return count_damaged(record);
  const int mode = record.misc & PERF_RECORD_MISC_CPUMODE_MASK;
  if (mode == PERF_RECORD_MISC_KERNEL) {
    kernel_.map(*mapping);
  } else if (mode == PERF_RECORD_MISC_USER && mapping->is_code) {
    if (kRegionBytes.is_passed(unwind::RegionTree::bytes_in_use(), description_.data.bytes)) {
      throw base::Error("its mappings take more memory than is plausible for its size");
    }
    stacks::AddressSpace& space = processes_.address_space(mapping->pid);
    files_.map(*std::move(mapping), space);
  }
}

void PerfProfile::add_thread_name(const RawRecord& record) {
  base::ByteReader fields(record.body);
  const stacks::CommRecord comm{fields.u32(), fields.u32(), fields.last_text(),
                                (record.misc & PERF_RECORD_MISC_COMM_EXEC) != 0};
  if (fields.overran()) return count_damaged(record);
  resolver_.apply(comm);
}

void PerfProfile::add_fork(const RawRecord& record) {
  base::ByteReader fields(record.body);
  stacks::ForkRecord fork{fields.u32(), fields.u32(), fields.u32(), fields.u32()};
  if (fields.overran()) return count_damaged(record);
  // perf made it up for a process that was already running, and lists its mappings next.
  if ((record.misc & PERF_RECORD_MISC_FORK_EXEC) != 0) fork.parent_pid = fork.pid;
  resolver_.apply(fork);
}

// A BPF program or a trampoline.
void PerfProfile::add_kernel_symbol(const RawRecord& record) {
  base::ByteReader fields(record.body);
  stacks::KsymbolRecord symbol{.start = fields.u64(), .length = fields.u32()};
  if (fields.take<uint16_t>() == PERF_RECORD_KSYMBOL_TYPE_BPF) symbol.module = "bpf";
  if ((fields.take<uint16_t>() & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER) != 0) symbol.length = 0;
  symbol.name = fields.last_text();
  if (fields.overran()) return count_damaged(record);
  resolver_.apply(symbol);
}

void PerfProfile::add_lost(const RawRecord& record) {
  base::ByteReader fields(record.body);
  if (record.type == PERF_RECORD_LOST) {
    fields.u64();  // The event's id.
    lost_records_ += fields.u64();
  } else if ((record.misc & kMiscDroppedByFilter) == 0) {
    lost_samples_ += fields.u64();
  }
}

model::Profile PerfProfile::finish(const StreamEnd& end) {
  for (auto& [cookie, deferred] : deferred_) {
    set_stack(deferred.rows, stack_of(deferred.sample, deferred.event, deferred.space));
  }
  model::Profile profile = std::move(builder_.profile());
  profile.origin.target = started_program(description_, profile);
  profile.measures = shown_measures(std::move(profile.measures), description_.events);
  // As it ends, a newer perf adds each event's total of the losses that the kernel has reported.
  profile.lost = losses_.lost_in_ring = std::max(lost_records_, lost_samples_);
  losses_.damaged_bytes += end.damaged_bytes;
  losses_.has_end = !description_.is_unfinished && !end.is_within_record;

  std::vector<model::Warning>& warnings = profile.warnings;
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
  const Event& first = *std::ranges::find_if_not(description_.events, &Event::is_dummy);
  resolver_.explain_losses(config_of(first, description_.arch), profile);
  kernel_.explain(warnings);
  files_.explain(warnings);
  resolver_.explain_names(profile);
  model::warn_of_several_measures(profile, "events");
  model::check_valid(profile);
  return profile;
}

}  // namespace flame::host::perf_data
