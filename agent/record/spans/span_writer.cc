#include "agent/record/spans/span_writer.h"

#include <algorithm>
#include <bit>

#include "common/base/nanoseconds.h"

namespace flame::agent::spans {
namespace {

constexpr std::string_view kOtherNames = "[other names]";
constexpr int kMostSpansInRecord = 4096;

// Lengths with the same class differ by less than a part in 32.
uint32_t class_of_length(uint64_t duration_ns) {
  const auto shift = static_cast<uint32_t>(std::bit_width(duration_ns >> 6));
  return shift << 6 | static_cast<uint32_t>(duration_ns >> shift);
}

bool is_longer(const Span& a, const Span& b) {
  return a.duration_ns > b.duration_ns;
}

auto series_of(const Span& span) {
  return std::tuple(span.pid, span.tid, span.name.data());
}

}  // namespace

std::string_view SpanWriter::intern(std::string_view name) {
  if (name == last_name_) return last_name_;
  if (const auto known = names_.find(name); known != names_.end()) return last_name_ = *known;
  if (names_.size() < kMostNames) return last_name_ = *names_.emplace(name).first;
  has_too_many_names_ = true;
  return kOtherNames;
}

void SpanWriter::add(Span span) {
  ++total_;
  span.name = intern(span.name);
  if (allowance_ > 0) {
    --allowance_;
    return exact_.push_back(span);
  }
  if (slowest_.size() == kSlowest) {
    if (!is_longer(span, slowest_.front())) return merge(span);
    std::ranges::pop_heap(slowest_, is_longer);
    merge(slowest_.back());
    slowest_.pop_back();
  }
  slowest_.push_back(span);
  std::ranges::push_heap(slowest_, is_longer);
}

void SpanWriter::merge(const Span& span) {
  const Kind kind{span.pid, span.tid, span.name.data(), class_of_length(span.duration_ns)};
  const auto like = merged_.find(kind);
  if (like != merged_.end() && like->second.count < UINT32_MAX) {
    ++like->second.count;
    ++merged_away_;
  } else if (merged_.size() == kMostMerged || !merged_.emplace(kind, span).second) {
    ++dropped_;
  }
}

void SpanWriter::flush_if_due(output::RecordWriter& writer) {
  const uint64_t passed_ns = writer.time_ns() - std::min(flushed_ns_, writer.time_ns());
  if (passed_ns < kFlushNs) return;
  flushed_ns_ = writer.time_ns();
  if (writer.is_congested()) {
    allowance_ = 0;
    return flush_exact(writer);
  }
  allowance_ = std::min(kBurst, allowance_ + passed_ns / (base::kNsPerSecond / kPerSecond));
  flush_all(writer);
}

void SpanWriter::flush_all(output::RecordWriter& writer) {
  exact_.insert(exact_.end(), slowest_.begin(), slowest_.end());
  for (const auto& [kind, span] : merged_) exact_.push_back(span);
  slowest_.clear();
  merged_.clear();
  flush_exact(writer);
}

void SpanWriter::flush_exact(output::RecordWriter& writer) {
  std::vector<Span> spans = std::exchange(exact_, {});
  std::ranges::sort(spans, {},
                    [](const Span& it) { return std::pair(series_of(it), it.start_ns); });
  for (auto span = spans.begin(); span != spans.end();) {
    wire::Record record;
    wire::Spans& out = *record.mutable_spans();
    const Span& first = *span;
    out.set_pid(first.pid);
    out.set_tid(first.tid);
    out.set_name(std::string(first.name));
    bool has_counts = false;
    for (uint64_t before_ns = writer.time_ns();
         span != spans.end() && series_of(*span) == series_of(first) &&
         out.count_size() < kMostSpansInRecord;
         before_ns = span++->start_ns) {
      out.add_start_delta_ns(static_cast<int64_t>(span->start_ns - before_ns));
      out.add_duration_ns(span->duration_ns);
      out.add_count(span->count);
      has_counts |= span->count > 1;
    }
    if (!has_counts) out.clear_count();
    writer.add(record);
  }
}

void SpanWriter::finish(output::RecordWriter& writer) {
  flush_all(writer);
  const std::string of_all = " of the " + std::to_string(total_) + " spans ";
  if (merged_away_ > 0) {
    writer.add_notice({"spans-merged",
                       std::to_string(merged_away_) + of_all +
                           "came too fast to send one by one; counts and percentiles include them, "
                           "but --span sees only the others, among which are the slowest"});
  }
  if (dropped_ > 0) {
    writer.add_notice({"spans-dropped", std::to_string(dropped_) + of_all +
                                            "were dropped, though not the slowest, so counts are "
                                            "low; mark fewer, or give them fewer names"});
  }
  if (has_too_many_names_) {
    writer.add_notice({"span-names", "spans have over " + std::to_string(kMostNames) +
                                         " names, so the later ones are all " +
                                         std::string(kOtherNames) + "; keep numbers out of names"});
  }
}

}  // namespace flame::agent::spans
