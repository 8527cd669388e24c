#include "host/profiling/diff/slow_spans.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/base/error.h"
#include "host/profiling/model/span_filter.h"
#include "host/support/text.h"
#include "host/support/units.h"

namespace flame::host::diff {
namespace {

// Fewer samples than this say little about what differs.
constexpr double kFewSamples = 10;

std::string length_text(double ns) {
  return support::scaled_text(static_cast<uint64_t>(ns), support::Unit::kNanoseconds);
}

// Returns the total length of the side's spans.
double narrow_side(Side& side, const model::FilterFlags& flags, const std::string& source) {
  const model::SpanChoice choice = *model::SpanChoice::parse(flags);
  const std::string lengths = choice.describe_lengths(side.profile);
  model::Filter(flags).apply(side.profile, source);
  if (!choice.is_named_in(side.profile)) {
    throw base::Error(fmt::format(
        "no span '{}' of {} that passes the filters is {} {}; {}", flags.span, source,
        choice.wants_the_rest ? "as fast as" : "slower than", flags.slower_than, lengths));
  }
  double total_ns = 0;
  for (const model::Span& span : choice.spans_in(side.profile)) {
    total_ns += static_cast<double>(span.duration_ns);
    ++side.spans;
  }
  const std::string count = support::grouped(side.spans);
  side.name = support::valid_utf8(fmt::format(
      "{} ({} on average)",
      choice.wants_the_rest
          ? fmt::format("the other {} of '{}'", count, flags.span)
          : fmt::format("the {} of '{}' slower than {}", count, flags.span, flags.slower_than),
      length_text(total_ns / static_cast<double>(std::max<uint64_t>(side.spans, 1)))));
  return total_ns;
}

void warn_of_unseen_time(model::Profile& slow, double total_ns) {
  const model::Measure& sampled = slow.measures.front();
  if (!model::samples_cpu_time_evenly(sampled)) return;
  const double expected = total_ns / base::kNsPerSecond * static_cast<double>(sampled.frequency_hz);
  const auto samples = static_cast<double>(sampled.size());
  const bool has_waits = std::ranges::any_of(slow.measures, &model::Measure::has_duration);
  if (!has_waits && expected >= kFewSamples / 2 && samples < expected / 2) {
    slow.warnings.push_back(
        {"span-off-cpu", fmt::format("the slow spans were on a CPU for only {:.0f}% of their time; "
                                     "record with --off-cpu to see what they waited for",
                                     100 * samples / expected)});
  } else if (expected < kFewSamples) {
    slow.warnings.push_back(
        {"span-few-samples",
         fmt::format("the slow spans hold only {}; record for longer, or raise -F",
                     support::exact_text(sampled.size(), sampled.unit))});
  }
}

}  // namespace

Both<Side> split_by_spans(model::Profile profile, model::FilterFlags flags,
                          const std::string& source) {
  Both<Side> sides;
  sides[kBefore].profile = profile;
  sides[kAfter].profile = std::move(profile);
  model::Profile& slow = sides[kAfter].profile;
  const double slow_ns = narrow_side(sides[kAfter], flags, source);
  const bool has_all_samples = flags.focus.empty() && flags.ignore.empty() && flags.cpus.empty();
  if (has_all_samples) warn_of_unseen_time(slow, slow_ns);
  // Which says more than that the filter left nothing.
  if (slow.measures.front().size() == 0 && slow.measures.size() == 1 && has_all_samples) {
    throw base::Error("no sample fell in " + sides[kAfter].name +
                      "; record with --off-cpu if they wait, or else raise -F");
  }
  flags.wants_other_spans = true;
  narrow_side(sides[kBefore], flags, source);
  std::erase_if(sides[kBefore].profile.warnings, [](const model::Warning& warning) {
    return warning.code == model::kUnmatchedCode;
  });
  return sides;
}

}  // namespace flame::host::diff
