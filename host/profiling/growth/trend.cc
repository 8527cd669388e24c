#include "host/profiling/growth/trend.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>

namespace flame::host::growth {
namespace {

constexpr size_t kTenth = kSteps / 10;
constexpr size_t kHalf = kSteps / 2;
constexpr size_t kLastQuarter = kSteps * 3 / 4;

// A sampled block is a real one, so a climb with no frees needs less proof than one amid them.
constexpr double kSigmasOfClimb = 2.4;
constexpr double kSigmasAmidFrees = 4;
constexpr size_t kLeastRises = 3;
// An array that doubles waits twice as long each time.
constexpr double kLongestPauseRatio = 2.2;
constexpr double kPauseOfAnyLeak = 0.08 * kSteps;
// Growth below this share of its earlier rate is that of a cache filling up.
constexpr double kSlowing = 0.6;

// The levels from `from` to `to`, both included.
class Stretch {
 public:
  Stretch(const Levels& levels, size_t from, size_t to = kSteps)
      : levels_(std::span(levels).subspan(from, to - from + 1)) {}

  double least() const { return std::ranges::min(levels_, {}, &Level::bytes).bytes; }
  double most() const { return std::ranges::max(levels_, {}, &Level::bytes).bytes; }
  double rise() const { return levels_.back().bytes - levels_.front().bytes; }

  double mean() const {
    double sum = 0;
    for (const Level& level : levels_) sum += level.bytes;
    return sum / static_cast<double>(levels_.size());
  }

  // Of the rise. Blocks that were there throughout, or only in between, add nothing to it.
  double sigma() const {
    return std::sqrt(std::max(0.0, std::min(levels_.back().turnover - levels_.front().turnover,
                                            levels_.back().variance + levels_.front().variance)));
  }

  double deepest_fall() const {
    double peak = 0;
    double fall = 0;
    for (const Level& level : levels_) {
      peak = std::max(peak, level.bytes);
      fall = std::max(fall, peak - level.bytes);
    }
    return fall;
  }

  double largest_jump() const {
    double jump = 0;
    for (size_t at = 1; at < levels_.size(); ++at) {
      jump = std::max(jump, levels_[at].bytes - levels_[at - 1].bytes);
    }
    return jump;
  }

  double slope_per_step() const {
    const double middle = static_cast<double>(levels_.size() - 1) / 2;
    const double average = mean();
    double products = 0;
    double squares = 0;
    for (size_t at = 0; at < levels_.size(); ++at) {
      const double offset = static_cast<double>(at) - middle;
      products += offset * (levels_[at].bytes - average);
      squares += offset * offset;
    }
    return products / squares;
  }

  struct Rises {
    size_t count = 0;
    double longest_pause = 0;  // Between two of them, in steps.
    double since_last = 0;
  };

  // The new heights, each more than `least_bytes` above the one before.
  Rises rises(double least_bytes) const {
    Rises rises;
    double height = levels_.front().bytes;
    for (const Level& level : levels_) {
      ++rises.since_last;
      if (level.bytes <= height + least_bytes) continue;
      height = level.bytes;
      if (rises.count++ > 0) rises.longest_pause = std::max(rises.longest_pause, rises.since_last);
      rises.since_last = 0;
    }
    return rises;
  }

 private:
  std::span<const Level> levels_;
};

// It rises again and again, in steps of any size, and gives next to nothing back.
bool climbs(const Levels& levels, size_t from) {
  const Stretch whole(levels, from);
  const double rise = whole.rise();
  if (rise <= kSigmasOfClimb * whole.sigma() || whole.deepest_fall() > rise / 10) return false;
  // Or it is only the next tooth of a saw.
  if (levels.back().bytes - Stretch(levels, kTenth, from).most() < rise / 2) return false;
  const Stretch::Rises rises = whole.rises(rise / 50);
  if (rises.count < kLeastRises ||
      rises.since_last > std::max(kLongestPauseRatio * rises.longest_pause, kPauseOfAnyLeak)) {
    return false;
  }
  const size_t middle = (from + kSteps) / 2;
  const Stretch early(levels, from, middle);
  const Stretch late(levels, middle);
  const double doubt = 1.5 * std::max(whole.largest_jump(), whole.sigma());
  // Two or three steps in the last half are too few to show that they go on.
  return late.rise() + doubt >= kSlowing * early.rise() &&
         (from == kTenth || whole.largest_jump() < rise / 4);
}

// Blocks come and go, but its troughs and its peaks both rise through the last four fifths.
bool drifts_up(const Levels& levels) {
  constexpr size_t kFifth = kSteps / 5;
  const Stretch whole(levels, kFifth);
  const auto fifth = [&](size_t index) {
    return Stretch(levels, index * kFifth, (index + 1) * kFifth);
  };
  const double fall = whole.deepest_fall();
  const double rise = fifth(4).least() - fifth(1).least();
  if (fall == 0 || rise <= 0 || fifth(4).most() - fifth(1).most() < rise / 2) return false;
  // Means vary less than any one level, so the rise of theirs is put to the test.
  const double mean_rise = fifth(4).mean() - fifth(1).mean();
  if (mean_rise < kSigmasAmidFrees * whole.sigma() * 0.75) return false;
  bool is_saw = true;
  for (size_t index = 1; index < 5; ++index) {
    is_saw &= fifth(index).deepest_fall() > fall / 2;
    if (index > 1 && fifth(index).least() - fifth(index - 1).least() < rise / 12) return false;
  }
  const double first = fifth(2).mean() - fifth(1).mean();
  const double last = fifth(4).mean() - fifth(3).mean();
  const double doubt = std::max(whole.sigma() / 3, is_saw ? fall / 4 : 0);
  // A cache that has just filled has risen in every fifth too.
  const bool has_stopped =
      Stretch(levels, kSteps - kTenth).rise() + fall + 2 * whole.sigma() < mean_rise / 24;
  return rise > fall / (is_saw ? 4 : 1) && last + doubt >= kSlowing * first && !has_stopped;
}

bool comes_and_goes(const Levels& levels) {
  size_t empty_at = kSteps;
  while (empty_at > kHalf && levels[empty_at].bytes > 0) --empty_at;
  if (levels[empty_at].bytes > 0) return false;
  const double earlier_peak = Stretch(levels, 0, empty_at).most();
  return empty_at == kSteps ||
         (earlier_peak > 0 && (empty_at > kLastQuarter || levels.back().bytes < 2 * earlier_peak));
}

// The step at which it reached the level at which it then stayed.
std::optional<size_t> levelled_step(const Levels& levels) {
  const Stretch late(levels, kLastQuarter);
  const double level = late.mean();
  const size_t reached =
      std::ranges::find_if(levels, [&](const Level& at) { return at.bytes >= 0.99 * level; }) -
      levels.begin();
  if (reached >= kLastQuarter) return std::nullopt;
  // The chance that all of a steady leak's samples came so early. Every program allocates as it
  // starts, so there even one sample is believed.
  const double variance = std::max(levels.back().variance, levels[kLastQuarter].variance);
  const double share = static_cast<double>(reached + 1) / kSteps;
  if (reached > kTenth && variance > 0 && std::pow(share, level * level / variance) > 0.02)
    return std::nullopt;
  const Stretch since(levels, reached);
  if (level - Stretch(levels, reached, kLastQuarter).mean() >
      std::max({0.02 * level, 1.5 * since.sigma(), since.deepest_fall() / 2})) {
    return std::nullopt;
  }
  // It may only be between two steps.
  const double pause = Stretch(levels, 0, reached).rises(level / 50).longest_pause;
  if (static_cast<double>(kSteps - reached) < 1.5 * pause) return std::nullopt;
  return reached;
}

Judgement growing_since(const Levels& levels, size_t from, double seconds) {
  const Stretch stretch(levels, from);
  const double per_second = kSteps / seconds;
  const double unevenness = std::max(stretch.largest_jump() / 2, stretch.deepest_fall() / 4);
  return {
      Trend::kGrowing, stretch.slope_per_step() * per_second,
      std::hypot(stretch.sigma(), unevenness) / static_cast<double>(kSteps - from) * per_second};
}

// The last step at which it had next to none of its rise.
size_t onset_of(const Levels& levels) {
  const double least = levels[kTenth].bytes + Stretch(levels, kTenth).rise() / 50;
  size_t step = kSteps - kLeastRises;
  while (step > kTenth && levels[step].bytes > least) --step;
  return step;
}

// The longer stretch is the more precise, unless the rate has changed.
Judgement latest_growth(const Levels& levels, double seconds) {
  const Judgement whole = growing_since(levels, kTenth, seconds);
  // Amid frees, a low level is only a trough.
  const size_t onset = climbs(levels, kHalf) ? onset_of(levels) : kHalf;
  const size_t from = std::max(onset, kHalf);
  Judgement late = growing_since(levels, from, seconds);
  if (std::abs(whole.bytes_per_second - late.bytes_per_second) <= 2 * late.error) return whole;
  // It may have changed within this stretch too.
  const Judgement last = growing_since(levels, (from + kSteps) / 2, seconds);
  late.error = std::max(late.error, std::abs(last.bytes_per_second - late.bytes_per_second));
  return late;
}

}  // namespace

Judgement judge(const Levels& levels, double seconds) {
  if (comes_and_goes(levels)) return {Trend::kFreed};
  if (seconds < kShortestJudgedSeconds) return {};
  if (climbs(levels, kHalf) || climbs(levels, kTenth) || drifts_up(levels)) {
    const Judgement best = latest_growth(levels, seconds);
    if (best.bytes_per_second > 0) return best;
  }
  const std::optional<size_t> step = levelled_step(levels);
  if (!step) return {};
  return {.trend = Trend::kLevelledOff, .levelled_share = static_cast<double>(*step) / kSteps};
}

double late_slope(const Levels& levels, double seconds) {
  return Stretch(levels, kHalf).slope_per_step() * kSteps / seconds;
}

}  // namespace flame::host::growth
