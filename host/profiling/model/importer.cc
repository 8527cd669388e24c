#include "host/profiling/model/importer.h"

#include <fmt/format.h>

#include "host/support/text.h"

namespace flame::host::model {

std::string_view without_modifiers(std::string_view event) {
  const size_t colon = event.rfind(':');
  const bool modified = colon != std::string_view::npos &&
                        support::consists_of(event.substr(colon + 1), "ukhIGHpPSDWebR");
  return modified ? event.substr(0, colon) : event;
}

support::Unit unit_of_periods(std::string_view event) {
  event = without_modifiers(event);
  if (event.starts_with("cpu-clock") || event.starts_with("task-clock"))
    return support::Unit::kNanoseconds;
  const bool is_a_noun = !event.empty() && event.find_first_of(":/") == std::string_view::npos;
  return support::Unit::named(is_a_noun ? support::valid_utf8(event) : "events");
}

void warn_of_several_measures(Profile& profile, std::string_view kind) {
  if (profile.measures.size() < 2) return;
  std::vector<std::string> names;
  names.reserve(profile.measures.size());
  for (const Measure& measure : profile.measures) names.push_back(measure.name);
  profile.warnings.push_back(
      {"several-views", fmt::format("the {} {} are kept apart; --view chooses one, by default {}",
                                    kind, support::joined(names), names.front())});
}

}  // namespace flame::host::model
