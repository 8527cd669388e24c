#include "host/profiling/model/span_filter.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <memory>
#include <span>

#include "common/base/error.h"
#include "host/support/units.h"

namespace flame::host::model {
namespace {

// flame_span.h cuts names to this.
constexpr size_t kMarkedNameBytes = 40;

// The times that some spans cover, for each thread under all of its names.
class Coverage {
 public:
  struct Range {
    uint64_t start_ns = 0;
    uint64_t end_ns = 0;
  };

  explicit Coverage(const Profile& profile) {
    std::map<std::pair<uint32_t, uint32_t>, size_t> tasks;
    for (const Thread& thread : profile.threads) {
      task_of_.push_back(tasks.try_emplace({thread.pid, thread.tid}, tasks.size()).first->second);
    }
    ranges_.resize(tasks.size());
  }
  Coverage(const Profile& profile, const std::vector<Span>& spans) : Coverage(profile) {
    for (const Span& span : spans) add(span);
  }

  // In order of start. Returns false if it was covered already.
  bool add(const Span& span) {
    std::vector<Range>& ranges = ranges_[task_of_[span.thread]];
    if (ranges.empty() || span.start_ns >= ranges.back().end_ns) {
      ranges.push_back({span.start_ns, span.end_ns()});
      return true;
    }
    if (span.end_ns() <= ranges.back().end_ns) return false;
    ranges.back().end_ns = span.end_ns();
    return true;
  }

  std::span<const Range> overlapping(ThreadId thread, uint64_t start_ns, uint64_t end_ns) const {
    const std::vector<Range>& ranges = ranges_[task_of_[thread]];
    const auto first = std::ranges::upper_bound(ranges, start_ns, {}, &Range::end_ns);
    return {first, std::ranges::lower_bound(first, ranges.end(), end_ns, {}, &Range::start_ns)};
  }
  std::span<const Range> overlapping(const Measure& measure, size_t row) const {
    return overlapping(measure.thread[row], measure.time_ns[row], row_end_ns(measure, row));
  }

  bool covers(const Span& span) const {
    const std::vector<Range>& ranges = ranges_[task_of_[span.thread]];
    const auto after = std::ranges::upper_bound(ranges, span.start_ns, {}, &Range::start_ns);
    return after != ranges.begin() && span.end_ns() <= std::prev(after)->end_ns;
  }

 private:
  std::vector<size_t> task_of_;  // By ThreadId.
  std::vector<std::vector<Range>> ranges_;
};

std::string names_of_spans(const Profile& profile) {
  constexpr size_t kMaxNames = 20;
  std::map<StringId, uint64_t> counts;
  for (const Span& span : profile.spans) counts[span.name] += span.count;
  std::vector<std::pair<StringId, uint64_t>> ranked(counts.begin(), counts.end());
  std::ranges::stable_sort(ranked, std::greater{}, [](const auto& entry) { return entry.second; });
  std::vector<std::string> names;
  for (size_t i = 0; i < std::min(ranked.size(), kMaxNames); ++i) {
    names.push_back(fmt::format("'{}' ({})", profile.strings[ranked[i].first],
                                support::grouped(ranked[i].second)));
  }
  if (ranked.size() > kMaxNames) names.push_back(fmt::format("{} more", ranked.size() - kMaxNames));
  return fmt::to_string(fmt::join(names, ", "));
}

std::optional<StringId> find_span_name(const Profile& profile, const std::string& name) {
  for (const std::string& form : {name, name.substr(0, kMarkedNameBytes)}) {
    const StringId id = std::ranges::find(profile.strings, form) - profile.strings.begin();
    if (std::ranges::find(profile.spans, id, &Span::name) != profile.spans.end()) return id;
  }
  return std::nullopt;
}

StringId require_span_name(const Profile& profile, const std::string& name) {
  if (const std::optional<StringId> id = find_span_name(profile, name)) return *id;
  if (!profile.spans.empty()) {
    throw base::Error(
        fmt::format("no span is named '{}'; the spans are {}", name, names_of_spans(profile)));
  }
  std::string text =
      "--span needs spans, and this profile has none; mark them with flame_span.h, or record with "
      "flamehost connect --span FUNCTION";
  for (const Warning& warning : profile.warnings) {
    if (warning.code.starts_with("span")) text += "; " + warning.text;
  }
  throw base::Error(text);
}

// A row with a duration becomes one for each range that it meets. Rounding each end rather than the
// length keeps the total right for ranges of about a microsecond.
void keep_covered(Measure& measure, const Coverage& coverage) {
  const Measure all = measure;
  keep_rows(measure, {});
  for (size_t at = 0; at < all.size(); ++at) {
    const Measure::Row row = all.row_at(at);
    for (const Coverage::Range& range : coverage.overlapping(all, at)) {
      Measure::Row part = row;
      if (all.has_duration()) {
        part.time_ns = std::max(row.time_ns, range.start_ns);
        const uint64_t end_ns = std::min(row_end_ns(all, at), range.end_ns);
        part.weight =
            (end_ns - row.time_ns) / base::kNsPerUs - (part.time_ns - row.time_ns) / base::kNsPerUs;
      }
      if (part.weight == 0) continue;
      measure.add(part);
      if (!all.objects.empty()) measure.objects.push_back(all.objects[at]);
    }
  }
}

StackId not_sampled_stack(const Profile& profile) {
  for (StackId id = 1; id < profile.stacks.size(); ++id) {
    const StackNode& node = profile.stacks[id];
    if (node.parent != kEmptyStack) continue;
    if (profile.strings[profile.frames[node.frame].function] == kNotSampledName) return id;
  }
  return kEmptyStack;
}

// The wall measure gives running time to the nearest sample, which may be outside the span, so what
// is left of it is shared again among the samples that are left.
void share_running_time(Measure& wall, const Profile& profile,
                        const std::vector<bool>& was_sampled) {
  struct Share {
    std::vector<StackId> samples;
    uint64_t left_us = 0;
    size_t next = 0;
    uint64_t turn_us = 0;
  };
  const Measure& sampled = profile.measures.front();
  const StackId not_sampled = not_sampled_stack(profile);
  std::vector<Share> shares(profile.threads.size());
  for (size_t at = 0; at < sampled.size(); ++at) {
    shares[sampled.thread[at]].samples.push_back(sampled.stack[at]);
  }
  const Measure all = wall;
  keep_rows(wall, {});
  for (size_t at = 0; at < all.size(); ++at) {
    if (was_sampled[all.stack[at]]) shares[all.thread[at]].left_us += all.weight[at];
  }
  for (size_t at = 0; at < all.size(); ++at) {
    Measure::Row row = all.row_at(at);
    Share& share = shares[row.thread];
    if (!was_sampled[row.stack] || share.samples.empty()) {
      if (was_sampled[row.stack]) row.stack = not_sampled;
      wall.add(row);
      continue;
    }
    for (uint64_t left_us = row.weight; left_us > 0;) {
      while (share.turn_us == 0) {
        share.turn_us = share.left_us / (share.samples.size() - share.next++);
        share.left_us -= share.turn_us;
      }
      row.weight = std::min(left_us, share.turn_us);
      row.stack = share.samples[share.next - 1];
      wall.add(row);
      left_us -= row.weight;
      share.turn_us -= row.weight;
      row.time_ns += row.weight * base::kNsPerUs;
    }
  }
}

void narrow_to_spans(Profile& profile, const SpanChoice& choice) {
  const Coverage coverage(profile, choice.spans_in(profile));
  std::vector<bool> was_sampled(profile.stacks.size());
  for (const StackId stack : profile.measures.front().stack) was_sampled[stack] = true;
  for (Measure& measure : profile.measures) {
    keep_covered(measure, coverage);
    if (!info_of(measure.kind).has_running_time || &measure == &profile.measures.front()) continue;
    share_running_time(measure, profile, was_sampled);
  }
  std::erase_if(profile.spans, [&](const Span& span) { return !coverage.covers(span); });
}

}  // namespace

std::optional<SpanChoice> SpanChoice::parse(const FilterFlags& flags) {
  if (flags.span.empty()) {
    if (flags.slower_than.empty()) return std::nullopt;
    throw base::UsageError(
        "--slower-than chooses among the spans of --span NAME, so give that too; flamehost latency "
        "lists the names");
  }
  SpanChoice choice{.name = flags.span, .wants_the_rest = flags.wants_other_spans};
  if (flags.slower_than.empty()) return choice;
  choice.slower_than_ns = support::parse_time_ns(flags.slower_than);
  if (choice.slower_than_ns) return choice;
  throw base::UsageError(
      fmt::format("--slower-than takes a time, as in 20ms or 500us, not '{}'", flags.slower_than));
}

std::vector<Span> SpanChoice::spans_in(const Profile& profile) const {
  const StringId id = require_span_name(profile, name);
  Coverage slow(profile);
  std::vector<Span> chosen;
  for (const Span& span : profile.spans) {
    const bool is_slow = !slower_than_ns || span.duration_ns > *slower_than_ns;
    if (span.name == id && is_slow && slow.add(span)) chosen.push_back(span);
  }
  if (!wants_the_rest) return chosen;
  Coverage rest(profile);
  chosen.clear();
  for (const Span& span : profile.spans) {
    if (span.name == id && slow.overlapping(span.thread, span.start_ns, span.end_ns()).empty() &&
        rest.add(span)) {
      chosen.push_back(span);
    }
  }
  return chosen;
}

std::string SpanChoice::describe_lengths(const Profile& profile) const {
  std::vector<Span> spans = SpanChoice{name}.spans_in(profile);
  std::ranges::sort(spans, {}, &Span::duration_ns);
  const auto text = [](const Span& span) {
    return support::scaled_text(span.duration_ns, support::Unit::kNanoseconds);
  };
  return fmt::format("its {} spans of that name last from {} to {}", support::grouped(spans.size()),
                     text(spans.front()), text(spans.back()));
}

bool SpanChoice::is_named_in(const Profile& profile) const {
  return find_span_name(profile, name).has_value();
}

Filter::Condition span_condition(const FilterFlags& flags, const SpanChoice& choice) {
  std::string text = "--span " + flags.span;
  if (choice.slower_than_ns) {
    text +=
        (choice.wants_the_rest ? " but not --slower-than " : " --slower-than ") + flags.slower_than;
  }
  const auto test_for = [choice](const Profile& profile) -> Filter::RowTest {
    return [coverage = std::make_shared<Coverage>(profile, choice.spans_in(profile))](
               const Measure& measure, size_t row) {
      return !coverage->overlapping(measure, row).empty();
    };
  };
  return {.text = text,
          .test_for = test_for,
          .choices = std::bind_front(&SpanChoice::describe_lengths, choice),
          .narrow = [choice](Profile& profile) { narrow_to_spans(profile, choice); }};
}

}  // namespace flame::host::model
