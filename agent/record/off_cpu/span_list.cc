#include "agent/record/off_cpu/span_list.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "common/base/nanoseconds.h"

namespace flame::agent::off_cpu {
namespace {

// These are never summed.
constexpr uint64_t kLongSpanNs = 10 * base::kNsPerMs;
// Nor are a few in each report that stand out. Each ends all the sums, which limits their number.
constexpr uint64_t kShortestExceptionNs = base::kNsPerMs;
constexpr size_t kMostExceptions = 8;
// A sum's mean is then within 1/32 of each of its waits, and so is any percentile.
constexpr int kSumBits = 5;
constexpr size_t kRecentStacks = 16;
// Sums are cut into pieces of about this length.
constexpr uint64_t kPieceNs = base::kNsPerMs;
constexpr uint64_t kMostPieces = 128;

uint32_t key_of(const SpanList::Span& span, size_t length_class) {
  const uint32_t waker = span.woken_by ? *span.woken_by + 1 : 0;
  return static_cast<uint32_t>(length_class) << 8 | waker << 4 | span.state;
}

}  // namespace

void SpanList::Lenders::add(uint64_t stack_id, uint64_t length_ns, bool is_typical) {
  if (!is_typical && !stacks.empty()) return;
  if (makeshift_ns != 0) *this = {};
  makeshift_ns = is_typical ? 0 : length_ns;
  if (stacks.size() < kRecentStacks) stacks.emplace_back();
  stacks[seen++ % kRecentStacks] = stack_id;
}

SpanList::Stack SpanList::Lenders::lend(uint64_t length_ns) {
  const auto [shorter_ns, longer_ns] = std::minmax(length_ns, makeshift_ns);
  if (stacks.empty() || (makeshift_ns != 0 && longer_ns - shorter_ns > shorter_ns / 8)) return {};
  return {stacks[lent++ % stacks.size()], true};
}

wire::OffCpu::Span* SpanList::list(const Span& span) {
  wire::OffCpu::Span* out = listed_.Add();
  out->set_state(span.state);
  out->set_duration_ns(span.duration_ns);
  out->set_cpu(span.cpu);
  out->set_stack_id(span.stack.id);
  out->set_estimated(span.stack.is_borrowed);
  return out;
}

wire::OffCpu::Span* SpanList::add_part(const Span& span) {
  if (span.duration_ns == 0) return nullptr;
  list_sums();
  wire::OffCpu::Span* out = list(span);
  out->set_unfinished(is_wait(span.state));
  return out;
}

bool SpanList::has_room(size_t& room) const {
  if (ended_ <= kFewSpans) return true;
  if (was_busy_ || ended_ > kManySpans || room == 0) return false;
  --room;
  return true;
}

SpanList::Added SpanList::add_end(const Span& span, uint64_t whole_ns, size_t& room) {
  Added added{.stack = span.stack};
  const bool follows_notable_sleep = std::exchange(follows_notable_sleep_, false);
  if (whole_ns == 0) return added;
  ++ended_;
  const bool waits = is_wait(span.state);
  const bool is_sleep = span.state == wire::OffCpu::STATE_SLEEPING;
  const bool has_own_stack = span.stack.id != 0 && !span.stack.is_borrowed;
  const bool is_listed_anyway = has_room(room);
  bool is_notable = whole_ns >= kLongSpanNs || whole_ns != span.duration_ns ||
                    (follows_notable_sleep && span.state == wire::OffCpu::STATE_RUNNABLE);

  Lenders* lenders = nullptr;
  if (waits) {
    WaitLengths& lengths = lengths_[span.state];
    const bool matters = is_listed_anyway || is_notable || whole_ns >= kShortestExceptionNs;
    const bool is_unusual = matters && lengths.is_unusual(whole_ns);
    added.stands_out = is_unusual || (matters && lengths.is_overdue(whole_ns));
    lengths.add(whole_ns);
    lenders = &lenders_[key_of(span, length_class(whole_ns, 0))];
    if (has_own_stack) lenders->add(span.stack.id, whole_ns, !is_sleep || !added.stands_out);
    // A woken thread is where it slept, so that has been settled.
    const bool may_borrow = is_sleep ? !is_unusual : span.state == wire::OffCpu::STATE_PREEMPTED;
    if (span.stack.id == 0 && may_borrow) added.stack = lenders->lend(whole_ns);
    if (added.stands_out && !is_listed_anyway && !is_notable) {
      is_notable = ++exceptions_ <= kMostExceptions;
    }
  }

  if (is_listed_anyway || is_notable) {
    list_sums();  // So that it keeps its place in time.
    added.listed = list({span.state, span.duration_ns, span.cpu, added.stack});
    follows_notable_sleep_ = is_sleep;
  } else if (has_own_stack) {
    list(span)->set_merged(1);
  } else {
    Sum& sum = sums_[key_of(span, waits ? length_class(whole_ns, kSumBits) : 0)];
    sum = {span.state, span.cpu, sum.count + 1, sum.total_ns + whole_ns, lenders};
  }
  return added;
}

// Each sum is spread evenly among the others, or steady work would look like bursts on a timeline.
void SpanList::list_sums() {
  if (sums_.empty()) return;
  std::multimap<double, Sum> by_place;
  double phase = 0;
  for (auto& [key, sum] : sums_) {
    phase = std::fmod(phase + std::numbers::phi, 1.0);
    const auto pieces = static_cast<uint32_t>(std::clamp<uint64_t>(
        sum.total_ns / kPieceNs, 1, std::min<uint64_t>(sum.count, kMostPieces)));
    for (uint32_t index = 0; index < pieces; ++index) {
      Sum piece = sum;
      piece.count = sum.count / (pieces - index);
      piece.total_ns =
          piece.count == sum.count ? sum.total_ns : sum.total_ns / sum.count * piece.count;
      sum.count -= piece.count;
      sum.total_ns -= piece.total_ns;
      by_place.emplace((index + phase) / pieces, piece);
    }
  }
  sums_.clear();
  for (const auto& [place, piece] : by_place) {
    const Stack stack =
        piece.lenders != nullptr ? piece.lenders->lend(piece.total_ns / piece.count) : Stack{};
    list({piece.state, piece.total_ns, piece.cpu, stack})
        ->set_merged(is_wait(piece.state) ? piece.count : 0);
  }
}

bool SpanList::is_overdue_sleep(uint64_t length_ns) const {
  return lengths_[wire::OffCpu::STATE_SLEEPING].is_overdue(length_ns);
}

void SpanList::move_to(wire::OffCpu& message) {
  list_sums();
  message.mutable_spans()->Swap(&listed_);
  was_busy_ = std::exchange(ended_, 0) > kManySpans;
  exceptions_ = 0;
}

}  // namespace flame::agent::off_cpu
