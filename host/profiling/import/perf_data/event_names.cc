#include "host/profiling/import/perf_data/event_names.h"

#include <fmt/format.h>

#include <array>

#include "common/base/byte_reader.h"
#include "common/base/strings.h"
#include "host/profiling/model/importer.h"
#include "host/support/text.h"
#include "host/support/words.h"

namespace flame::host::perf_data {
namespace {

// A kernel has some thousands of tracepoints, whose names are far shorter.
constexpr size_t kMaxNames = 1 << 16;
constexpr size_t kMaxNameBytes = 1024;

void remember(std::map<uint64_t, std::string>& names, uint64_t key, std::string_view name) {
  if (names.size() == kMaxNames || name.empty()) return;
  names[key] = support::valid_utf8(name.substr(0, kMaxNameBytes));
}

std::string_view take_c_string(base::ByteReader& fields) {
  const size_t length = fields.rest().find('\0');
  return fields.text(length == support::kAbsent ? length : length + 1);
}

// Copies of tracefs's format files, each of which starts "name: sched_switch\nID: 316\n".
void read_formats(base::ByteReader& fields, std::string_view system,
                  std::map<uint64_t, std::string>& names) {
  for (uint32_t count = fields.u32(); count > 0 && !fields.overran(); --count) {
    const std::vector<std::string_view> words =
        base::split(fields.bytes(fields.u64()).substr(0, kMaxNameBytes), " \n");
    if (words.size() < 4 || words[0] != "name:" || words[2] != "ID:") continue;
    if (const auto id = support::whole_number(words[3])) {
      remember(names, *id, fmt::format("{}:{}", system.substr(0, kMaxNameBytes), words[1]));
    }
  }
}

// For a file that has lost its names.
std::string name_from_attr(const perf_event_attr& attr) {
  static constexpr std::array kHardware = {"cycles",       "instructions", "cache-references",
                                           "cache-misses", "branches",     "branch-misses"};
  static constexpr std::array kSoftware = {"cpu-clock",        "task-clock",     "page-faults",
                                           "context-switches", "cpu-migrations", "minor-faults",
                                           "major-faults"};
  const uint64_t config = attr.config;
  if (attr.type == PERF_TYPE_HARDWARE && config < kHardware.size()) return kHardware[config];
  if (attr.type == PERF_TYPE_SOFTWARE && config < kSoftware.size()) return kSoftware[config];
  return fmt::format("type-{}-config-{:#x}", attr.type, config);
}

}  // namespace

void EventNames::read_descriptions(std::string_view bytes) {
  base::ByteReader fields(bytes);
  const uint32_t count = fields.u32();
  const uint32_t attr_bytes = fields.u32();
  if (count > model::kMaxViews) return;
  in_order_.clear();
  while (in_order_.size() < count && !fields.overran()) {
    fields.bytes(attr_bytes);
    const uint32_t ids = fields.u32();
    in_order_.push_back(support::valid_utf8(fields.counted_text()));
    fields.bytes(ids, sizeof(uint64_t));
  }
}

// As tools/perf/util/trace-event-read.c reads it.
void EventNames::read_tracing_data(std::string_view bytes) {
  constexpr std::string_view kTracingMagic = "\027\010Dtracing";
  if (!bytes.starts_with(kTracingMagic)) return;
  base::ByteReader fields(bytes.substr(kTracingMagic.size()));
  take_c_string(fields);  // The version.
  fields.bytes(6);        // The byte order, and the sizes of a long and a page.
  for (const std::string_view header : {"header_page", "header_event"}) {
    if (take_c_string(fields) != header) return;
    fields.bytes(fields.u64());
  }
  read_formats(fields, "ftrace", tracepoints_);
  for (uint32_t systems = fields.u32(); systems > 0 && !fields.overran(); --systems) {
    const std::string_view system = take_c_string(fields);
    read_formats(fields, system, tracepoints_);
  }
}

void EventNames::read_update(std::string_view body) {
  constexpr uint64_t kUpdateOfName = 2;
  base::ByteReader fields(body);
  if (fields.u64() != kUpdateOfName) return;
  const uint64_t id = fields.u64();
  remember(by_id_, id, fields.last_text());
}

void EventNames::read_event_type(std::string_view body) {
  base::ByteReader fields(body);
  const uint64_t config = fields.u64();
  // It lists the other events too, whose configs may be a tracepoint's.
  const std::string_view name = fields.last_text();
  if (!tracepoints_.contains(config) && name.find(':') != support::kAbsent) {
    remember(tracepoints_, config, name);
  }
}

void EventNames::name(Description& description) const {
  std::vector<Event>& events = description.events;
  for (size_t index = 0; index < events.size() && in_order_.size() == events.size(); ++index) {
    events[index].name = in_order_[index];
  }
  for (const auto& [id, name] : by_id_) {
    const auto event = description.event_by_id.find(id);
    if (event == description.event_by_id.end() || !events[event->second].name.empty()) continue;
    events[event->second].name = name;
  }
  std::map<std::string, int> uses;
  for (Event& event : events) {
    const auto tracepoint = tracepoints_.find(event.attr.config);
    // The second is perf's own word for a tracepoint whose name it lacked.
    if ((event.name.empty() || event.name == "unknown tracepoint") &&
        event.attr.type == PERF_TYPE_TRACEPOINT && tracepoint != tracepoints_.end()) {
      event.name = tracepoint->second;
    }
    if (event.name.empty()) event.name = name_from_attr(event.attr);
    if (event.is_dummy()) continue;
    if (const int use = ++uses[event.name]; use > 1) event.name += fmt::format("#{}", use);
  }
}

}  // namespace flame::host::perf_data
