#include "host/profiling/import/pprof/comments.h"

#include <algorithm>
#include <charconv>

#include "common/wire/shareable.h"
#include "host/support/private_text.h"

namespace flame::host::pprof {
namespace {

constexpr std::string_view kMark = "written by flamehost, comments version 1";
constexpr std::string_view kBetween = ": ";
constexpr std::string_view kEstimated = "stacks: estimated";
constexpr std::string_view kInMicroseconds = "resolution: microseconds";
constexpr std::string_view kFileOffsets = "addresses: file offsets";
constexpr std::string_view kWarning = "warning ";

// Calls `visit` with each key and its field.
template <typename AnyProfile, typename AnyMeasure, typename Visit>
void visit_fields(AnyProfile& profile, AnyMeasure& measure, const Visit& visit) {
  visit("target", profile.origin.target);
  visit("hostname", profile.origin.hostname);
  visit("model", profile.origin.model);
  visit("cores", profile.origin.cores);
  visit("arch", profile.origin.arch);
  visit("kernel", profile.origin.kernel_release);
  visit("event", measure.name);
  visit("frequency_hz", measure.frequency_hz);
  visit("period", measure.period);
  visit("lost", profile.lost);
}

const std::string& text_of(const std::string& text) {
  return text;
}

std::string text_of(uint64_t number) {
  return number == 0 ? "" : std::to_string(number);
}

void assign(std::string& field, std::string_view value) {
  field = value;
}

void assign(uint64_t& field, std::string_view value) {
  std::from_chars(value.data(), value.data() + value.size(), field);
}

void restore_microseconds(model::Measure& measure) {
  const auto is_whole = [](uint64_t ns) { return ns % base::kNsPerUs == 0; };
  if (measure.unit != support::Unit::kNanoseconds || !std::ranges::all_of(measure.weight, is_whole))
    return;
  measure.unit = support::Unit::kMicroseconds;
  for (uint64_t& weight : measure.weight) weight /= base::kNsPerUs;
}

bool is_from_flamehost(const std::vector<std::string>& comments) {
  return !comments.empty() && comments.front() == kMark;
}

}  // namespace

std::vector<std::string> comments_for(const model::Profile& profile,
                                      const model::Measure& measure) {
  std::vector<std::string> comments{std::string(kMark)};
  const auto add = [&](std::string key, const auto& field) {
    const std::string value = text_of(field);
    if (!value.empty()) comments.push_back(key.append(kBetween).append(value));
  };
  visit_fields(profile, measure, add);
  if (measure.stacks_estimated) comments.emplace_back(kEstimated);
  if (measure.unit == support::Unit::kMicroseconds) comments.emplace_back(kInMicroseconds);
  // It does not say where the code of a binary that is missing was linked.
  if (profile.origin.format == model::SourceFormat::kPerfData) comments.emplace_back(kFileOffsets);
  for (const model::Warning& warning : profile.warnings) {
    add(std::string(kWarning) + warning.code,
        support::shareable_warning(warning.code, warning.text));
  }
  return comments;
}

bool has_link_addresses(const std::vector<std::string>& comments) {
  return is_from_flamehost(comments) && std::ranges::count(comments, kFileOffsets) == 0;
}

void apply_comments(const std::vector<std::string>& comments, model::Profile& profile) {
  if (!is_from_flamehost(comments)) return;
  model::Measure& measure = profile.measures.front();
  for (const std::string_view comment : comments) {
    const size_t end = comment.find(kBetween);
    if (end == std::string_view::npos) continue;
    const std::string_view key = comment.substr(0, end);
    const std::string_view value = comment.substr(end + kBetween.size());
    visit_fields(profile, measure, [&](std::string_view name, auto& field) {
      if (name == key) assign(field, value);
    });
    if (comment == kEstimated) measure.stacks_estimated = true;
    if (comment == kInMicroseconds) restore_microseconds(measure);
    if (key.starts_with(kWarning)) {
      const std::string code(key.substr(kWarning.size()));
      profile.warnings.push_back({code, wire::notice_without_arguments(code, value)});
    }
  }
  profile.origin.target = wire::without_arguments(profile.origin.target);
}

}  // namespace flame::host::pprof
