#include "agent/perf/events/board_cores.h"

#include <algorithm>

#include "agent/board/facts.h"
#include "agent/os/system.h"
#include "agent/perf/events/thead_driver.h"
#include "common/arch/arch.h"
#include "common/base/strings.h"
#include "common/options/meaning_name.h"

namespace flame::agent::events {
namespace {

std::map<uint32_t, CpuinfoFields> read_cpuinfo_fields(const std::string& root) {
  std::map<uint32_t, CpuinfoFields> cpus;
  CpuinfoFields* current = nullptr;
  board::for_each_field(os::read_small_file(root + "/proc/cpuinfo"), [&](auto key, auto value) {
    if (const auto cpu = base::parse_number<uint32_t>(value); cpu && key == "processor") {
      current = &cpus[*cpu];
    } else if (current != nullptr) {
      current->values[std::string(key)] = value;
    }
  });
  return cpus;
}

// The core events that count what one of perf's names promises, the best first.
std::vector<wire::Meaning> substitutes_for(const EventSpec& spec) {
  if (spec.type != PERF_TYPE_HARDWARE) return {};
  switch (spec.config) {
    case PERF_COUNT_HW_CACHE_REFERENCES:
      return {wire::MEANING_L1D_LOADS};
    case PERF_COUNT_HW_CACHE_MISSES:
      return {wire::MEANING_L1D_LOAD_MISSES};
    case PERF_COUNT_HW_BRANCH_INSTRUCTIONS:
      return {wire::MEANING_CONDITIONAL_BRANCHES};
    case PERF_COUNT_HW_BRANCH_MISSES:
      return {wire::MEANING_CONDITIONAL_BRANCH_MISSES};
    case PERF_COUNT_HW_STALLED_CYCLES_FRONTEND:
      return {wire::MEANING_FRONTEND_STALLS, wire::MEANING_FETCH_STALLS};
    case PERF_COUNT_HW_STALLED_CYCLES_BACKEND:
      return {wire::MEANING_BACKEND_STALLS, wire::MEANING_DECODE_STALLS};
    default:
      return {};
  }
}

}  // namespace

const CoreFamily* native_core_family() {
  if constexpr (arch::kNative.pmu_family == arch::PmuFamily::kRiscv) return &kRiscvCoreFamily;
  if constexpr (arch::kNative.pmu_family == arch::PmuFamily::kArm) return &kArmCoreFamily;
  return nullptr;
}

BoardCores::BoardCores(EventDirs directories) : directories_(std::move(directories)) {
  if (directories_.cores == nullptr) return;
  const std::map<uint32_t, CpuinfoFields> cpus = read_cpuinfo_fields(directories_.root);
  for (const auto& [cpu, fields] : cpus) {
    models_[cpu] = directories_.cores->identify(cpu, fields, cpus.size(), directories_);
  }
}

bool BoardCores::all_are(CoreModels models) const {
  return !models_.empty() &&
         std::ranges::all_of(models_, [&](const auto& cpu) { return (cpu.second & models) != 0; });
}

bool BoardCores::are_mixed() const {
  return std::ranges::any_of(
      models_, [&](const auto& cpu) { return cpu.second != models_.begin()->second; });
}

std::vector<EventSpec> BoardCores::events() const {
  std::vector<EventSpec> specs;
  if (models_.empty()) return specs;
  for (const CoreEvent& event : directories_.cores->events) {
    const std::optional<uint64_t> config = thead_driver().raw_config(event.code);
    if (!config || std::ranges::count(specs, event.meaning, &EventSpec::meaning) != 0) continue;
    EventSpec spec{options::meaning_name(event.meaning), PERF_TYPE_RAW, *config};
    spec.meaning = event.meaning;
    for (const auto& [cpu, model] : models_) {
      if ((model & event.models) != 0) spec.cpus.push_back(cpu);
    }
    if (spec.cpus.empty()) continue;
    if (spec.cpus.size() == models_.size()) spec.cpus.clear();
    specs.push_back(std::move(spec));
  }
  return specs;
}

std::vector<std::string> BoardCores::default_event_names() const {
  const TheadDriver::Kind driver = thead_driver().kind;
  if (!models_.empty() && driver != TheadDriver::kUnidentified) {
    for (const DefaultCoreEvents& set : directories_.cores->defaults) {
      if (!all_are(set.models)) continue;
      const std::vector<std::string_view> listed = base::split(set.names, ",");
      std::vector<std::string> names(listed.begin(), listed.end());
      if (driver != TheadDriver::kV1) return names;
      // That driver has no counter for the higher codes.
      const std::vector<EventSpec> known = events();
      std::erase_if(names, [&](const std::string& name) {
        return std::ranges::count(known, name, &EventSpec::name) == 0;
      });
      return names;
    }
  }
  if (driver != TheadDriver::kAbsent) return {"L1-dcache-loads", "L1-dcache-load-misses"};
  return {"branches", "branch-misses", "cache-references", "cache-misses"};
}

wire::Meaning BoardCores::meaning_of(const EventSpec& generic) const {
  if (directories_.cores == nullptr || !generic.varies_by_core()) return wire::MEANING_AS_NAMED;
  CoreModels models = 0;
  for (const auto& [cpu, model] : models_) models |= model;
  return directories_.cores->generic_meaning(generic, all_are(models) ? models : 0, directories_);
}

std::string BoardCores::explain_unsafe(const EventSpec& spec) const {
  const std::string reason =
      "T-Head's PMU driver mishandles it and may corrupt kernel memory, so it is never opened; ";
  const std::vector<EventSpec> known = events();
  for (const wire::Meaning meaning : substitutes_for(spec)) {
    if (std::ranges::count(known, meaning, &EventSpec::meaning) != 0) {
      return reason + "use " + options::meaning_name(meaning);
    }
  }
  return reason + "`flamehost list BOARD` shows the events that are safe";
}

}  // namespace flame::agent::events
