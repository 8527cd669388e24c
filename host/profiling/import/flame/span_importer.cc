#include "host/profiling/import/flame/span_importer.h"

#include <fmt/format.h>

#include <algorithm>

#include "host/support/units.h"

namespace flame::host::flame_file {

void SpanImporter::add(const wire::Spans& spans, uint64_t elapsed_ns, bool is_piece) {
  const int size = std::min(spans.start_delta_ns_size(), spans.duration_ns_size());
  // The program names the thread, and must not speak for another process's.
  if (!processes_.has_thread(spans.pid(), spans.tid())) {
    refused_ += size;
    return;
  }
  model::Span span{.start_ns = elapsed_ns,
                   .thread = processes_.thread(spans.pid(), spans.tid()),
                   .name = builder_.string(spans.name())};
  for (int i = 0; i < size; ++i) {
    span.start_ns += spans.start_delta_ns(i);
    span.duration_ns = spans.duration_ns(i);
    span.count = i < spans.count_size() ? std::max(spans.count(i), 1U) : 1;
    if (is_piece && static_cast<int64_t>(span.start_ns) < 0) {
      model::Span rest = span;
      rest.duration_ns += std::exchange(rest.start_ns, 0);
      // Some ordinary span is nearly always cut, and would only pass for a quick one.
      constexpr uint64_t kShortestRestNs = 250 * base::kNsPerMs;
      if (rest.duration_ns > elapsed_ns || rest.duration_ns < kShortestRestNs) continue;
      builder_.profile().spans.push_back(rest);
      longest_cut_ns_ = std::max(longest_cut_ns_, span.duration_ns);
    } else if (span.start_ns > elapsed_ns || span.duration_ns > elapsed_ns - span.start_ns) {
      ++refused_;
    } else {
      builder_.profile().spans.push_back(span);
    }
  }
}

void SpanImporter::complete(const wire::Header& header, model::Profile& profile) const {
  // One that encloses another comes first.
  std::ranges::stable_sort(profile.spans, {}, [](const model::Span& span) {
    return std::pair(span.start_ns, ~span.duration_ns);
  });
  for (int event = header.events_size() - 1; event > 0; --event) {
    if (header.events(event).role() != wire::Event::ROLE_SPANS) continue;
    profile.measures.erase(profile.measures.begin() + event);
  }
  if (longest_cut_ns_ != 0) {
    profile.warnings.push_back(
        {"span-cut", fmt::format("a span of {} began before this file does, so it counts only from "
                                 "the file's start; for all of it, raise --keep",
                                 support::seconds_text(base::to_seconds(longest_cut_ns_)))});
  }
  if (refused_ == 0) return;
  profile.warnings.push_back(
      {"spans-refused",
       fmt::format("{} spans are left out, because the recording has no such thread or time for "
                   "their process; records were lost, or the program overwrote its spans' memory",
                   support::grouped(refused_))});
}

}  // namespace flame::host::flame_file
