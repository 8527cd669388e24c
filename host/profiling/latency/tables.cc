#include "host/profiling/latency/tables.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "host/profiling/latency/distribution.h"

namespace flame::host::latency {
namespace {

Figures figures_of(const Distribution& lengths) {
  return {lengths.count(), lengths.total_ns(), lengths.percentile_ns(50), lengths.percentile_ns(99),
          lengths.percentile_ns(100)};
}

class RowTally {
 public:
  void add(const WaitIndex& index, const model::Wait& wait, uint32_t place) {
    places_.insert(place);
    (wait.is_partial ? partial_ : whole_).add(wait.duration_ns, wait.count);
    if (wait.has_borrowed_stack) row_.borrowed += wait.count;
    if (!row_.longest || length_of(wait) > length_of(*row_.longest)) row_.longest = &wait;
    const std::optional<model::Waker>& waker = index.cause_of(wait).waker;
    if (!waker) return;
    const bool is_thread = waker->kind == model::Waker::Kind::kThread;
    Wakers& named = wakers_[{waker->kind, is_thread ? index.profile().threads[waker->thread].name
                                                    : model::kEmptyString}];
    if (named.count++ > 0 && named.example.thread != waker->thread) named.are_several = true;
    named.example = *waker;
  }

  WaitRow finish() {
    row_.places = places_.size();
    row_.partial = partial_.count();
    row_.figures = figures_of(whole_.count() > 0 ? whole_ : partial_);
    row_.figures.count = whole_.count() + partial_.count();
    row_.figures.total_ns = whole_.total_ns() + partial_.total_ns();
    row_.figures.max_ns = length_of(*row_.longest);
    for (const auto& [key, named] : wakers_) {
      if (named.count <= whole_.count() / 2) continue;
      row_.waker = named.example;
      row_.has_several_wakers = named.are_several;
    }
    return row_;
  }

 private:
  struct Wakers {
    uint64_t count = 0;
    model::Waker example;
    bool are_several = false;
  };

  static uint64_t length_of(const model::Wait& wait) { return wait.duration_ns / wait.count; }

  WaitRow row_;
  std::set<uint32_t> places_;
  Distribution whole_;
  Distribution partial_;
  std::map<std::pair<model::Waker::Kind, model::StringId>, Wakers> wakers_;
};

template <typename Row>
void sort_by_total(std::vector<Row>& rows) {
  std::ranges::stable_sort(rows, std::greater{},
                           [](const Row& row) { return row.figures.total_ns; });
}

}  // namespace

std::vector<WaitRow> wait_rows(const WaitIndex& index, Preemptions preemptions) {
  std::vector<WaitRow> rows;
  for (uint32_t task = 0; task < index.task_count(); ++task) {
    std::map<std::tuple<model::StringId, model::ThreadState, uint32_t>, RowTally> tallies;
    for (const model::Wait* wait : index.waits_of(task)) {
      if (!index.passes_filters(*wait)) continue;
      const model::StringId name = index.profile().threads[wait->thread].name;
      const uint32_t place = index.places().of(wait->stack).id;
      const bool is_anywhere =
          preemptions == Preemptions::kByThread && wait->state == model::ThreadState::kPreempted;
      tallies[{name, wait->state, is_anywhere ? 0 : place}].add(index, *wait, place);
    }
    for (auto& [key, tally] : tallies) rows.push_back(tally.finish());
  }
  sort_by_total(rows);
  return rows;
}

std::vector<SpanRow> span_rows(const model::Profile& profile) {
  std::map<model::StringId, Distribution> by_name;
  for (const model::Span& span : profile.spans) {
    by_name[span.name].add(span.duration_ns * span.count, span.count);
  }
  std::vector<SpanRow> rows;
  rows.reserve(by_name.size());
  for (const auto& [name, lengths] : by_name) rows.push_back({name, figures_of(lengths)});
  sort_by_total(rows);
  return rows;
}

}  // namespace flame::host::latency
