#include <algorithm>
#include <cstdlib>

#include "agent/os/system.h"
#include "agent/perf/events/event_tables.h"
#include "common/base/error.h"
#include "common/base/strings.h"
#include "common/options/recording_options.h"

namespace flame::agent::events {
namespace {

std::string key_of(std::string_view term) {
  return std::string(base::trimmed(term.substr(0, term.find('='))));
}

// A field that is only named is set to 1.
std::string_view text_of(std::string_view term) {
  const size_t equals = term.find('=');
  return equals == std::string_view::npos ? "1" : base::trimmed(term.substr(equals + 1));
}

uint64_t value_of(std::string_view term) {
  const std::string_view text = text_of(term);
  const bool is_hex = text.starts_with("0x") || text.starts_with("0X");
  const auto value = base::parse_number<uint64_t>(text.substr(is_hex ? 2 : 0), is_hex ? 16 : 10);
  if (!value) throw base::Error(key_of(term) + " needs a number, as in " + key_of(term) + "=0x11");
  return *value;
}

uint64_t* config_named(std::string_view name, EventSpec& spec) {
  if (name == "config") return &spec.config;
  if (name == "config1") return &spec.config1;
  return name == "config2" ? &spec.config2 : nullptr;
}

}  // namespace

bool apply_common_term(std::string_view term, EventSpec& spec) {
  const std::string key = key_of(term);
  if (key == "name" && term.find('=') != std::string_view::npos && !text_of(term).empty()) {
    spec.name = text_of(term);
    return true;
  }
  if (key != "period" && key != "freq") return false;
  const uint64_t value = value_of(term);
  if (value == 0 || value > INT64_MAX) throw base::Error(std::string(term) + " is out of range");
  (key == "period" ? spec.period : spec.frequency_hz) = value;
  return true;
}

std::vector<Pmu> Pmu::all(const EventDirs& directories) {
  std::vector<Pmu> pmus;
  for (const std::string& name : os::list_dir(directories.pmus)) {
    pmus.push_back({name, directories.pmus + "/" + name});
  }
  return pmus;
}

std::vector<std::string> Pmu::event_names() const {
  std::vector<std::string> names = os::list_dir(directory_ + "/events");
  std::erase_if(names, [](const std::string& name) {
    return name.ends_with(".scale") || name.ends_with(".unit") || name.ends_with(".per-pkg") ||
           name.ends_with(".snapshot");
  });
  return names;
}

EventSpec Pmu::event(std::string_view terms) const {
  const auto type = os::read_number<uint32_t>(directory_ + "/type");
  if (!type) throw base::Error("cannot read " + directory_ + "/type");
  EventSpec spec{.name = name_ + "/" + std::string(terms) + "/", .type = *type};
  // A kind of core lists its "cpus". A unit outside the cores is read through its "cpumask".
  std::string cpus = os::read_first_line(directory_ + "/cpus");
  if (cpus.empty()) {
    cpus = os::read_first_line(directory_ + "/cpumask");
    spec.is_uncore = !cpus.empty();
  }
  if (!cpus.empty()) spec.cpus = options::parse_cpu_list(cpus);

  const std::vector<std::string> events = event_names();
  std::vector<std::string_view> fields;  // Last, so that they override a named event's.
  for (const std::string_view term : base::split(terms, ",")) {
    if (std::ranges::count(events, term) != 0) {
      apply_named_event(std::string(term), terms, spec);
    } else {
      fields.push_back(term);
    }
  }
  for (const std::string_view field : fields) apply_field(field, spec);
  return spec;
}

void Pmu::apply_named_event(const std::string& event, std::string_view terms,
                            EventSpec& spec) const {
  const std::string path = directory_ + "/events/" + event;
  const std::string definition = os::read_first_line(path);
  for (const std::string_view field : base::split(definition, ",")) {
    // "?" is left for the user to give.
    const std::string given = key_of(field) + "=";
    if (text_of(field) != "?" || terms.find(given) == std::string_view::npos)
      apply_field(field, spec);
  }
  const std::string scale = os::read_first_line(path + ".scale");
  if (!scale.empty()) spec.scale = std::strtod(scale.c_str(), nullptr);
  spec.unit = os::read_first_line(path + ".unit");
}

// A format such as "config:0-7,32-35" says which bits take the value, lowest first.
void Pmu::apply_field(std::string_view term, EventSpec& spec) const {
  if (apply_common_term(term, spec)) return;
  const std::string key = key_of(term);
  if (uint64_t* whole = config_named(key, spec)) {
    *whole = value_of(term);
    return;
  }
  const std::string format = os::read_first_line(directory_ + "/format/" + key);
  const size_t colon = format.find(':');
  if (colon == std::string::npos) {
    std::string fields;
    for (const std::string& field : os::list_dir(directory_ + "/format")) fields += field + ", ";
    throw base::Error(name_ + " has no event or field '" + key + "'; its fields are " + fields +
                      "config, period, freq and name, and " + "`flamehost list BOARD " + name_ +
                      "` shows its events");
  }
  uint64_t* config = config_named(format.substr(0, colon), spec);
  if (config == nullptr)
    throw base::Error("flameagent cannot set " + key + ", which is in " + format);
  uint64_t value = value_of(term);
  for (const uint32_t bit : options::parse_cpu_list(format.substr(colon + 1))) {
    if (bit >= 64) break;
    *config = (*config & ~(uint64_t{1} << bit)) | (value & 1) << bit;
    value >>= 1;
  }
  if (value != 0)
    throw base::Error(std::string(term) + " does not fit its bits, which are " + format);
}

}  // namespace flame::agent::events
