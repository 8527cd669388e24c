#include "host/profiling/growth/growth.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <span>
#include <tuple>
#include <unordered_map>

#include "common/base/nanoseconds.h"
#include "host/profiling/growth/trend.h"
#include "host/profiling/growth/verdict.h"
#include "host/profiling/model/heap_history.h"
#include "host/render/labels.h"
#include "host/support/text.h"
#include "host/support/widths.h"

namespace flame::host::growth {
namespace {

constexpr double kSecondsInHour = 3600;
// A site that is new or empty at the end is listed only with this share of its process's peak.
constexpr double kShareWorthListing = 0.1;
// Headers and rounding can double what small blocks take.
constexpr double kResidentBytesPerHeapByte = 2;
constexpr double kLeastOtherGrowthBytes = 128 << 10;
constexpr size_t kMappingsListed = 5;

using Changes = std::vector<const model::HeapChange*>;

struct Window {
  uint64_t from_ns = 0;
  uint64_t to_ns = 0;

  double seconds() const { return base::to_seconds(to_ns - from_ns); }
  uint64_t time_at(size_t step) const {
    const uint64_t length = to_ns - from_ns;
    return from_ns + length / kSteps * step + length % kSteps * step / kSteps;
  }
};

Levels levels_in(const Window& window, const Changes& changes) {
  Levels levels;
  levels.reserve(kSteps + 1);
  int64_t bytes = 0;
  Level level;
  auto next = changes.begin();
  for (size_t step = 0; step <= kSteps; ++step) {
    for (const uint64_t now = window.time_at(step);
         next != changes.end() && (*next)->time_ns <= now; ++next) {
      bytes += (*next)->bytes;
      level.variance += (*next)->variance;
      level.turnover += std::abs((*next)->variance);
    }
    level.bytes = static_cast<double>(std::max<int64_t>(bytes, 0));
    levels.push_back(level);
  }
  return levels;
}

Levels levels_in(const Window& window, const std::vector<model::MemoryReading>& readings,
                 uint64_t model::MemoryReading::*figure) {
  Levels levels;
  for (size_t step = 0; step <= kSteps; ++step) {
    const auto after = std::ranges::upper_bound(readings, window.time_at(step), {},
                                                &model::MemoryReading::time_ns);
    const model::MemoryReading& reading = after == readings.begin() ? *after : *std::prev(after);
    levels.push_back({static_cast<double>(reading.*figure)});
  }
  return levels;
}

double peak_of(std::span<const Level> levels) {
  return std::ranges::max(levels, {}, &Level::bytes).bytes;
}

// A mapping grows downwards, or merges with its neighbours, so it is known by what it overlaps.
std::vector<GrownMapping> grown_mappings(const model::HeapProcess& process, const Window& window) {
  const std::vector<model::MappingList>& lists = process.mapping_lists;
  const auto list_at = [&](uint64_t time_ns) {
    const auto after = std::ranges::upper_bound(lists, time_ns, {}, &model::MappingList::time_ns);
    return after == lists.begin() ? after : std::prev(after);
  };
  if (lists.empty()) return {};
  const auto first = list_at(window.time_at(kSteps / 5));
  std::vector<GrownMapping> grown;
  for (const model::AnonymousMapping& now : list_at(window.to_ns)->mappings) {
    double before = 0;
    for (const model::AnonymousMapping& old : first->mappings) {
      const uint64_t from = std::max(old.start, now.start);
      const uint64_t to = std::min(old.start + old.length, now.start + now.length);
      if (from >= to) continue;
      before += static_cast<double>(old.used_bytes) * static_cast<double>(to - from) /
                static_cast<double>(old.length);
    }
    if (before >= static_cast<double>(now.used_bytes)) continue;
    grown.push_back({now.start, now.length, now.name,
                     now.used_bytes - static_cast<uint64_t>(before), now.used_bytes});
  }
  std::ranges::stable_sort(grown, std::greater(), &GrownMapping::grown_bytes);
  grown.resize(std::min(grown.size(), kMappingsListed));
  while (!grown.empty() && grown.back().grown_bytes < grown.front().grown_bytes / 50) {
    grown.pop_back();
  }
  return grown;
}

class Analyzer {
 public:
  explicit Analyzer(const model::Profile& profile)
      : profile_(profile), history_(*profile.heap), shown_{history_.from_ns, history_.to_ns} {}

  Growth run() {
    for (size_t step = 0; step <= kSteps; ++step) growth_.times_ns.push_back(shown_.time_at(step));
    std::vector<Changes> changes(history_.processes.size());
    std::vector<int64_t> live_bytes(changes.size());
    for (const model::HeapChange& change : history_.changes) {
      if (change.time_ns > shown_.to_ns || !history_.processes[change.process].lasted) continue;
      changes[change.process].push_back(&change);
      live_bytes[change.process] += change.bytes;
    }
    std::vector<size_t> order;
    for (size_t index = 0; index < changes.size(); ++index) {
      const model::HeapProcess& process = history_.processes[index];
      if (process.lasted && process.start_ns <= shown_.to_ns && process.end_ns >= shown_.from_ns) {
        order.push_back(index);
      }
    }
    // Beside a service, the last of the commands that it ran says nothing.
    const auto is_brief = [&](size_t index) {
      const model::HeapProcess& process = history_.processes[index];
      return base::to_seconds(process.end_ns - process.start_ns) < kShortestJudgedSeconds;
    };
    if (!std::ranges::all_of(order, is_brief)) std::erase_if(order, is_brief);
    std::ranges::stable_sort(order, std::greater(), [&](size_t at) { return live_bytes[at]; });
    for (const size_t index : order) add_process(history_.processes[index], changes[index]);
    rank_sites();
    growth_.verdict = verdict_of(growth_, longest_seconds_, history_);
    return std::move(growth_);
  }

 private:
  struct Candidate {
    Site site;
    Changes changes;
    const model::HeapProcess* process = nullptr;
  };

  // Without its exit, since what is freed only then would have filled the board all the same.
  Window judged_window(const model::HeapProcess& process, const Changes& changes) const {
    Window window{std::max(process.start_ns, shown_.from_ns),
                  std::min(process.end_ns, shown_.to_ns)};
    if (!process.has_exited || window.to_ns < process.end_ns) return window;
    const Levels levels = levels_in(window, changes);
    const double peak = peak_of(std::span(levels).last(kSteps / 8));
    size_t step = kSteps - 1;
    while (step > kSteps - kSteps / 8 && levels[step].bytes < 0.9 * peak) --step;
    window.to_ns = window.time_at(step);
    return window;
  }

  Series series_of(const Levels& levels, const model::HeapProcess& process) const {
    Series series;
    for (size_t step = 0; step <= kSteps; ++step) {
      const uint64_t time_ns = growth_.times_ns[step];
      // The last step keeps the level of a process that exited just before it.
      const bool exists = time_ns >= process.start_ns &&
                          (step == 0 || growth_.times_ns[step - 1] <= process.end_ns);
      series.push_back(exists ? static_cast<uint64_t>(levels[step].bytes) : 0);
    }
    return series;
  }

  model::Frame site_frame(model::StackId stack) const {
    for (; stack != model::kEmptyStack; stack = profile_.stacks[stack].parent) {
      const model::Frame& frame = profile_.frames[profile_.stacks[stack].frame];
      if (!frame.wait_mechanism) return frame;
    }
    return {};
  }

  std::vector<Candidate> split_by_site(const Changes& changes) const {
    using Place = std::tuple<model::StringId, model::StringId, uint32_t, model::ModuleId>;
    std::map<Place, size_t> by_place;
    std::unordered_map<model::StackId, size_t> by_stack;
    std::vector<Candidate> sites;
    for (const model::HeapChange* change : changes) {
      const auto [known, is_new_stack] = by_stack.try_emplace(change->stack);
      if (is_new_stack) {
        const model::Frame frame = site_frame(change->stack);
        const auto [place, is_new] = by_place.try_emplace(
            {frame.function, frame.file, frame.line, frame.module}, sites.size());
        if (is_new) {
          const std::string& name = profile_.strings[frame.function];
          sites.push_back(
              {{name.empty() ? "[unknown]" : name, profile_.strings[frame.file], frame.line}});
        }
        known->second = place->second;
        sites[known->second].site.stacks.push_back(change->stack);
      }
      sites[known->second].changes.push_back(change);
    }
    return sites;
  }

  // Returns false if the site is not worth listing.
  static bool judge_site(Candidate& candidate, const Window& window, double process_peak) {
    Site& site = candidate.site;
    const Levels levels = levels_in(window, candidate.changes);
    const Judgement judgement = judge(levels, window.seconds());
    int64_t live_bytes = 0;
    for (const model::HeapChange* change : candidate.changes) live_bytes += change->bytes;
    site.live_bytes = std::max<int64_t>(live_bytes, 0);
    site.peak_bytes = std::max(static_cast<uint64_t>(peak_of(levels)), site.live_bytes);
    site.trend = judgement.trend;
    if (site.live_bytes == 0 && site.trend != Trend::kGrowing) site.trend = Trend::kFreed;
    site.bytes_per_hour = judgement.bytes_per_second * kSecondsInHour;
    site.bytes_per_hour_error = judgement.error * kSecondsInHour;
    if (site.trend == Trend::kLevelledOff) {
      site.levelled_ns = window.time_at(std::lround(judgement.levelled_share * kSteps));
    }
    const bool is_young = levels[kSteps - kSteps / 10].bytes == 0;
    return (site.trend != Trend::kFreed && !is_young) ||
           static_cast<double>(site.peak_bytes) > kShareWorthListing * process_peak;
  }

  void add_process(const model::HeapProcess& from, const Changes& changes) {
    const Window window = judged_window(from, changes);
    longest_seconds_ = std::max(longest_seconds_, window.seconds());
    const model::Thread& thread = profile_.threads[from.thread];
    Process process{thread.pid, profile_.strings[thread.process_name],
                    series_of(levels_in(shown_, changes), from)};
    process.start_ns = from.start_ns;
    process.end_ns = from.end_ns;
    const Levels heap = levels_in(window, changes);
    const double peak = peak_of(heap);
    double leaked_per_second = 0;
    for (Candidate& candidate : split_by_site(changes)) {
      if (!judge_site(candidate, window, peak)) continue;
      leaked_per_second += candidate.site.bytes_per_hour / kSecondsInHour;
      candidate.site.process = growth_.processes.size();
      candidate.process = &from;
      candidates_.push_back(std::move(candidate));
    }
    if (!from.memory.empty()) {
      process.rss =
          series_of(levels_in(shown_, from.memory, &model::MemoryReading::rss_bytes), from);
      if (!history_.is_partial) explain_memory(from, window, heap, leaked_per_second, process);
    }
    growth_.processes.push_back(std::move(process));
  }

  static void explain_memory(const model::HeapProcess& from, const Window& window,
                             const Levels& heap, double leaked_per_second, Process& process) {
    const double seconds = window.seconds();
    const Judgement memory =
        judge(levels_in(window, from.memory, &model::MemoryReading::anonymous_bytes), seconds);
    if (memory.trend != Trend::kGrowing) return;
    const double heap_per_second =
        std::max({late_slope(heap, seconds), leaked_per_second,
                  (heap.back().bytes - heap[kSteps / 10].bytes) / seconds, 0.0});
    const double unexplained =
        (memory.bytes_per_second - kResidentBytesPerHeapByte * heap_per_second) * seconds;
    if (unexplained < kLeastOtherGrowthBytes + 3 * std::sqrt(std::max(heap.back().variance, 0.0))) {
      return;
    }
    process.other_bytes_per_hour = (memory.bytes_per_second - heap_per_second) * kSecondsInHour;
    process.mappings = grown_mappings(from, window);
    // It may be the largest mapping and still be little beside hundreds of threads' stacks.
    const auto area = std::ranges::find(process.mappings, "[heap]", &GrownMapping::name);
    process.is_other_in_heap_area =
        area != process.mappings.end() && static_cast<double>(area->grown_bytes) > unexplained / 2;
  }

  void rank_sites() {
    std::ranges::stable_sort(candidates_, {}, [](const Candidate& candidate) {
      const Site& site = candidate.site;
      return std::tuple(site.trend, -site.bytes_per_hour, ~site.live_bytes, ~site.peak_bytes);
    });
    // A chart needs the fastest and the largest, however many small sites rank between them.
    std::vector<Candidate*> drawn;
    drawn.reserve(candidates_.size());
    for (Candidate& candidate : candidates_) drawn.push_back(&candidate);
    if (drawn.size() > kMostSeries) {
      std::ranges::stable_sort(drawn.begin() + kMostSeries / 2, drawn.end(), std::greater(),
                               [](const Candidate* one) { return one->site.peak_bytes; });
      drawn.resize(kMostSeries);
    }
    for (Candidate* one : drawn) {
      one->site.live = series_of(levels_in(shown_, one->changes), *one->process);
    }
    for (Candidate& candidate : candidates_) growth_.sites.push_back(std::move(candidate.site));
  }

  const model::Profile& profile_;
  const model::HeapHistory& history_;
  Window shown_;
  Growth growth_;
  std::vector<Candidate> candidates_;
  double longest_seconds_ = 0;
};

}  // namespace

Growth analyze_growth(const model::Profile& profile) {
  return profile.heap ? Analyzer(profile).run() : Growth{};
}

std::string label_of(const Site& site) {
  std::string name = render::fit_label(site.function, support::kMaxNameColumns);
  if (site.line == 0) return name;
  return fmt::format("{} ({}:{})", name, support::file_name_of(site.file), site.line);
}

}  // namespace flame::host::growth
