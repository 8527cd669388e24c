#include "agent/perf/events/event_names.h"

#include <algorithm>

#include "agent/os/system.h"
#include "agent/perf/events/board_cores.h"
#include "agent/perf/events/event_tables.h"
#include "agent/perf/events/thead_driver.h"
#include "agent/perf/events/tracefs.h"
#include "common/base/error.h"
#include "common/base/strings.h"
#include "common/options/event_aliases.h"

namespace flame::agent::events {
namespace {

constexpr size_t kNone = std::string_view::npos;
constexpr uint32_t kMostPrecise = 3;

// Removes the text up to `separator`, and the separator, and returns that text.
std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), taken.size() + 1));
  return taken;
}

bool is_same_name(std::string_view typed, std::string_view name) {
  return typed.find_first_of("*?") == kNone && os::matches_glob(typed, name);
}

bool are_modifiers(std::string_view text) {
  return !text.empty() && text.find_first_not_of("ukp") == kNone;
}

std::vector<EventSpec> core_events_matching(std::string_view glob, const EventDirs& directories) {
  std::vector<EventSpec> specs = BoardCores(directories).events();
  std::erase_if(specs, [&](const EventSpec& spec) { return !os::matches_glob(glob, spec.name); });
  return specs;
}

// A generic event, a raw code, or a PMU's own name for an event. Empty if it is none.
std::vector<EventSpec> look_up(std::string_view name, const EventDirs& directories) {
  for (EventSpec& event : generic_events()) {
    if (!is_same_name(options::without_alias(name), event.name)) continue;
    if (event.varies_by_core()) event.meaning = BoardCores(directories).meaning_of(event);
    return {event};
  }
  if (name.starts_with('r')) {
    if (const auto code =
            base::parse_number<uint64_t>(name.substr(name.starts_with("r0x") ? 3 : 1), 16)) {
      return {{std::string(name), PERF_TYPE_RAW, *code}};
    }
  }
  std::vector<EventSpec> specs;
  for (const Pmu& pmu : Pmu::all(directories)) {
    for (const std::string& event : pmu.event_names()) {
      if (is_same_name(name, event)) specs.push_back(pmu.event(event));
    }
  }
  if (specs.size() == 1) specs.front().name = name;
  return specs;
}

// Takes NAME or CATEGORY:TRACEPOINT from `text`, which keeps the modifiers.
std::vector<EventSpec> take_named(std::string_view& text, const EventDirs& directories) {
  const std::string_view name = take_until(text, ':');
  std::vector<EventSpec> specs = look_up(name, directories);
  if (!specs.empty()) return specs;
  if (text.empty() || are_modifiers(text)) {
    specs = core_events_matching(name, directories);
    if (!specs.empty()) return specs;
    throw base::Error(
        "unknown event '" + std::string(name) +
        "'; -e takes names such as cycles, page-faults or L1-dcache-load-misses, a raw code "
        "such as r22, PMU/event=0x11/ or CATEGORY:TRACEPOINT; `flamehost list BOARD` shows "
        "this board's");
  }
  return Tracepoints(directories).matching(name, take_until(text, ':'));
}

// PMU/TERMS/, or NAME/period=N/.
std::vector<EventSpec> with_terms(std::string_view head, std::string_view terms,
                                  const EventDirs& directories) {
  std::string known;
  for (const Pmu& pmu : Pmu::all(directories)) {
    if (pmu.name() == head) return {pmu.event(terms)};
    known.append(known.empty() ? "" : ", ").append(pmu.name());
  }
  const std::string whole(head);
  const bool is_tracepoint = head.find(':') != kNone;
  std::vector<EventSpec> specs =
      is_tracepoint ? take_named(head, directories) : look_up(head, directories);
  if (specs.empty()) specs = core_events_matching(head, directories);
  if (specs.empty()) throw base::Error("this board has no PMU '" + whole + "'; it has " + known);
  if (is_tracepoint && !head.empty()) throw base::Error("put the modifiers of " + whole + " last");
  for (EventSpec& spec : specs) {
    for (const std::string_view term : base::split(terms, ",")) {
      if (!apply_common_term(term, spec)) {
        throw base::Error(whole + " takes period=N, freq=N or name=TEXT, not '" +
                          std::string(term) + "'");
      }
    }
  }
  return specs;
}

void apply_modifiers(std::string_view modifiers, EventSpec& spec) {
  spec.precise = std::min<uint32_t>(std::ranges::count(modifiers, 'p'), kMostPrecise);
  if (modifiers.find_first_of("uk") == kNone) return;
  spec.user = modifiers.find('u') != kNone;
  spec.kernel = modifiers.find('k') != kNone;
}

}  // namespace

std::string EventSpec::full_name() const {
  if (user == kernel) return name;
  return name + (name.ends_with('/') ? "" : ":") + (user ? "u" : "k");
}

bool EventSpec::opens_on(uint32_t cpu) const {
  return cpus.empty() || std::ranges::count(cpus, cpu) != 0;
}

void EventSpec::apply_to(perf_event_attr& attr) const {
  attr.type = type;
  attr.config = config;
  attr.config1 = config1;
  attr.config2 = config2;
  attr.precise_ip = precise;
  attr.exclude_user = !user;
  if (!kernel) attr.exclude_kernel = 1;
}

bool EventSpec::is_discrete() const {
  return type == PERF_TYPE_TRACEPOINT || (type == PERF_TYPE_SOFTWARE && !is_clock());
}

bool happens_in_kernel(uint32_t type, uint64_t config) {
  constexpr uint64_t kCgroupSwitches = 11;  // Headers before 5.13 lack it.
  if (type != PERF_TYPE_SOFTWARE) return type == PERF_TYPE_TRACEPOINT;
  return config == PERF_COUNT_SW_CONTEXT_SWITCHES || config == PERF_COUNT_SW_CPU_MIGRATIONS ||
         config == kCgroupSwitches;
}

bool EventSpec::is_clock() const {
  return type == PERF_TYPE_SOFTWARE &&
         (config == PERF_COUNT_SW_CPU_CLOCK || config == PERF_COUNT_SW_TASK_CLOCK);
}

bool EventSpec::measures_cpu_time() const {
  return is_clock() || (type == PERF_TYPE_HARDWARE && config == PERF_COUNT_HW_CPU_CYCLES);
}

bool EventSpec::counts_any_code() const {
  return type == PERF_TYPE_HARDWARE &&
         (config == PERF_COUNT_HW_CPU_CYCLES || config == PERF_COUNT_HW_INSTRUCTIONS);
}

bool EventSpec::varies_by_core() const {
  return type == PERF_TYPE_HW_CACHE || (type == PERF_TYPE_HARDWARE && !counts_any_code());
}

std::vector<EventSpec> resolve_events(std::string_view text, const EventDirs& directories) {
  std::string_view rest = text;
  std::vector<EventSpec> specs;
  if (text.find('/') == kNone) {
    specs = take_named(rest, directories);
  } else {
    const std::string_view head = take_until(rest, '/');
    specs = with_terms(head, take_until(rest, '/'), directories);
    if (rest.starts_with(':')) rest.remove_prefix(1);
  }
  if (text.ends_with(':') || (!rest.empty() && !are_modifiers(rest))) {
    throw base::Error("unknown modifier in '" + std::string(text) +
                      "'; use :u for user mode, :k for the kernel, or :p for a precise address");
  }
  for (EventSpec& spec : specs) apply_modifiers(rest, spec);
  return specs;
}

std::vector<EventSpec> parse_events(std::string_view text, const EventDirs& directories) {
  std::vector<EventSpec> specs = resolve_events(text, directories);
  for (const EventSpec& spec : specs) {
    if (thead_driver().mishandles(spec.type, spec.config)) {
      throw base::Error(spec.name + ": " + BoardCores(directories).explain_unsafe(spec));
    }
  }
  return specs;
}

EventSpec parse_event(std::string_view text) {
  return parse_events(text).front();
}

}  // namespace flame::agent::events
