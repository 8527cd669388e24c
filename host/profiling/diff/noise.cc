#include "host/profiling/diff/noise.h"

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <cmath>
#include <random>

#include "host/profiling/diff/function_sums.h"
#include "host/profiling/diff/repeats.h"
#include "host/profiling/diff/statistics.h"

namespace flame::host::diff {
namespace {

// How kFunctionAlarms is divided. The first two parts go mostly to the figures with the most noise,
// in which a change of a given size is hardest to see.
constexpr double kPartOfSelves = 0.5;
constexpr double kPartOfTotals = 0.35;
constexpr double kEvenPart = 1 - kPartOfSelves - kPartOfTotals;

// For a figure that is already known to belong to a change.
constexpr double kSingleTestAlarms = 0.05;
// For all the boxes together that are not.
constexpr double kBoxAlarms = 0.005;
// A normal variable is above its mean less so many deviations 9 times in 10.
constexpr double kNineInTen = 1.2816;

Both<double> wholes_of(const Scales& scales) {
  return as_doubles({scales.sides[kBefore].whole, scales.sides[kAfter].whole});
}

struct Tally {
  Both<uint64_t> weights{};
  double variance = 0;  // Of the number of typical samples that both weights make.
  uint64_t key = 0;     // The same for figures that have the same stacks, and so are one test.

  void operator+=(const Tally& other) {
    for (const size_t side : {kBefore, kAfter}) weights[side] += other.weights[side];
    variance += other.variance;
    key += other.key;
  }
};

// The self or the total of one function.
struct Figure : Tally {
  views::FunctionId id = 0;
  bool is_self = false;
  bool is_tested = false;  // It is code, and has samples.
  bool can_stand_out = false;
  double grain = 1;
  double share = 0;   // Of both sides together.
  double spread = 0;  // Its sampling variance, but for a factor that all figures have.
  // A run's count over its variance: how much it feels a variation in proportion to its size.
  double precision = 0;
  double misfit = 0;  // Pearson's chi-square of the runs about the mean of their side.
  double freedom = 0;
  Variance dispersion{1};  // Its variance, as a multiple of that of sampling.
};

// The variance between runs of a typical function's cost, relative to that cost's square.
struct CommonVariation {
  double variance = 0;
  double freedom = 0;
};

class NoiseJudge {
 public:
  NoiseJudge(const Diff& diff, const Sampling& sampling, Scales& scales)
      : diff_(diff), sampling_(sampling), scales_(scales) {}

  Sensitivity judge() && {
    for (const size_t side : {kBefore, kAfter})
      scales_.sides[side].sample_weight = sampling_.sample_weight[side];
    scales_.noise.resize(diff_.functions.size());
    find_figures();
    if (has_repeats(diff_.inputs)) add_variation_between_runs();
    set_limits();
    set_limits_of_parts();
    return sensitivity();
  }

 private:
  Noise& noise_of(const Figure& figure) {
    FunctionNoise& noise = scales_.noise[figure.id];
    return figure.is_self ? noise.self : noise.total;
  }

  double samples_in(const Both<uint64_t>& weights) const {
    return weights[kBefore] / sampling_.sample_weight[kBefore] +
           weights[kAfter] / sampling_.sample_weight[kAfter];
  }

  // A share cannot vary as it nears 100%.
  double room_above(double share) const { return scales_.absolute ? 1 : 1 - share; }

  void find_figures() {
    std::vector<Tally> tallies(diff_.runs.size());
    std::mt19937_64 keys;
    for (size_t i = 0; i < tallies.size(); ++i) {
      if (diff_.runs[i].self == Both<uint64_t>{}) continue;
      tallies[i] = {.weights = diff_.runs[i].self, .key = keys()};
      for (const size_t side : {kBefore, kAfter}) {
        tallies[i].variance +=
            sampling_.variance[side][i] / std::pow(sampling_.sample_weight[side], 2);
      }
    }
    const std::vector<Sums<Tally>> sums = sum_by_function(diff_, std::move(tallies));
    figures_.reserve(2 * sums.size());
    for (views::FunctionId id = 0; id < sums.size(); ++id) {
      add_figure({sums[id].total, id, false}, sums[0].total);
      add_figure({sums[id].self, id, true}, sums[0].total);
    }
  }

  void add_figure(Figure figure, const Tally& whole) {
    if (const double inside = samples_in(figure.weights); inside > 0) {
      const double outside = samples_in({whole.weights[kBefore] - figure.weights[kBefore],
                                         whole.weights[kAfter] - figure.weights[kAfter]});
      figure.is_tested = views::is_code(diff_.functions[figure.id].kind);
      figure.share = inside / (inside + outside);
      figure.spread = figure.share * room_above(figure.share);
      figure.grain = figure.variance / inside;
      // A share also moves with all that is outside it.
      if (!scales_.absolute && outside > 0) {
        const double others = std::max(whole.variance - figure.variance, 0.) / outside;
        figure.grain += figure.share * (others - figure.grain);
      }
      const size_t repeats = repeats_of(diff_.inputs[kBefore]) + repeats_of(diff_.inputs[kAfter]);
      figure.precision = inside / repeats * room_above(figure.share) / figure.grain;
    }
    noise_of(figure).grain = figure.grain;
    figures_.push_back(figure);
  }

  void add_misfits(size_t side) {
    const DiffInput& input = diff_.inputs[side];
    const auto whole = static_cast<double>(diff_.runs[0].total[side]);
    size_t row = 0;
    for (const DiffInput& repeat : each_repeat(input)) {
      std::vector<double> weights(diff_.runs.size());
      for (const uint64_t weight : repeat.measure->weight)
        weights[sampling_.run_of_row[side][row++]] += static_cast<double>(weight);
      const std::vector<Sums<double>> sums = sum_by_function(diff_, std::move(weights));
      const double part = scales_.absolute ? 1. / input.repeats.size() : sums[0].total / whole;
      for (Figure& figure : figures_) {
        const auto all = static_cast<double>(figure.weights[side]);
        figure.freedom += 1 - 1. / input.repeats.size();
        if (all == 0 || room_above(all / whole) <= 0) continue;
        const double found = figure.is_self ? sums[figure.id].self : sums[figure.id].total;
        figure.misfit += std::pow(found - part * all, 2) / (part * all * room_above(all / whole)) /
                         (sampling_.sample_weight[side] * figure.grain);
      }
    }
  }

  // By reweighted least squares, over the selves since they share no samples.
  CommonVariation common_variation() const {
    CommonVariation common;
    for (int round = 0; round < 5; ++round) {
      double excess = 0;
      double information = 0;
      double squares = 0;
      double most_freedom = 0;
      for (const Figure& figure : figures_) {
        if (!figure.is_self) continue;
        const double expected = 1 + common.variance * figure.precision;
        const double weight = std::pow(figure.precision / expected, 2);
        excess += (figure.misfit - figure.freedom) * figure.precision / (expected * expected);
        information += figure.freedom * weight;
        squares += figure.freedom * weight * weight;
        most_freedom = std::max(most_freedom, figure.freedom);
      }
      if (excess <= 0 || squares == 0) break;
      // One function's worth is spent, since shares add up to 100%.
      common = {excess / information,
                std::max(information * information / squares - most_freedom, most_freedom)};
    }
    return common;
  }

  // A few runs say little about one function, so each varies at least as much as is typical.
  void add_variation_between_runs() {
    for (const size_t side : {kBefore, kAfter}) {
      if (!diff_.inputs[side].repeats.empty()) add_misfits(side);
    }
    const CommonVariation common = common_variation();
    for (Figure& figure : figures_) {
      if (figure.precision == 0) continue;
      figure.dispersion.raise_to(1 + common.variance * figure.precision, common.freedom);
      // Two runs of an unsteady function often agree by chance, so their difference weighs double.
      const double caution = 1 + 4 / std::pow(figure.freedom, 2);
      figure.dispersion.raise_to(caution * figure.misfit / figure.freedom, figure.freedom);
    }
  }

  // Those with too few samples to pass any limit need no part of the alarms.
  bool can_stand_out(const Figure& figure, double least_limit) const {
    const double share = scales_.absolute ? figure.share : std::min(figure.share, 1 - figure.share);
    const double samples = share * samples_in(diff_.runs[0].total);
    const Both<double> wholes = wholes_of(scales_);
    return std::ranges::any_of(std::array{kBefore, kAfter}, [&](size_t side) {
      Both<double> weights{};
      weights[side] = samples * sampling_.sample_weight[side];
      return std::abs(score_of(scales_, figure.grain, weights, wholes)) > least_limit;
    });
  }

  // Bonferroni's correction, with weights. They may depend on the sum of both sides, since that
  // says nothing about their difference.
  void set_limits() {
    struct Test {
      Both<double> claims{};  // As a total, and as a self.
      bool can_stand_out = false;
    };
    const double least_limit = Variance(1).limit(kFunctionAlarms * kEvenPart);
    boost::unordered_flat_map<uint64_t, Test> tests;
    for (Figure& figure : figures_) {
      if (!figure.is_tested) continue;
      Test& test = tests[figure.key];
      test.claims[figure.is_self ? 1 : 0] = figure.spread * figure.spread;
      test.can_stand_out = figure.can_stand_out = can_stand_out(figure, least_limit);
    }
    Both<double> all_claims{};
    double count = 0;
    for (const auto& [key, test] : tests) {
      for (const size_t kind : {0, 1}) all_claims[kind] += test.claims[kind];
      count += test.can_stand_out ? 1 : 0;
    }
    even_alarms_ = kFunctionAlarms * kEvenPart / std::max(count, 1.);
    for (const Figure& figure : figures_) {
      double alarms = even_alarms_;
      for (const size_t kind : {0, 1}) {
        if (!figure.is_tested || all_claims[kind] == 0) continue;
        alarms += kFunctionAlarms * (kind == 0 ? kPartOfTotals : kPartOfSelves) *
                  tests[figure.key].claims[kind] / all_claims[kind];
      }
      noise_of(figure).limit = figure.dispersion.limit(alarms);
    }
  }

  // 1 if it grew beyond noise, -1 if it shrank, and otherwise 0.
  int direction_of(const Figure& figure) {
    const double score = score_of(scales_, figure.grain, figure.weights);
    if (!figure.is_tested || std::abs(score) <= noise_of(figure).limit) return 0;
    return score > 0 ? 1 : -1;
  }

  // What merely confirms a change that has been found can raise no further alarm.
  void set_limits_of_parts() {
    const bool has_change =
        std::ranges::any_of(figures_, [&](const Figure& one) { return direction_of(one) != 0; });
    const auto threads =
        std::ranges::count(diff_.functions, model::FunctionKind::kThread, &DiffFunction::kind);
    for (size_t i = 0; i < figures_.size(); ++i) {
      const Figure& figure = figures_[i];
      Noise& noise = noise_of(figure);
      noise.blame_limit = noise.limit;
      const double strict =
          std::max(noise.limit, figure.dispersion.limit(kBoxAlarms / diff_.runs.size()));
      if (!figure.is_tested) {
        const bool is_box = !views::is_code(diff_.functions[figure.id].kind);
        noise.limit = noise.part_grew_limit = noise.part_shrank_limit =
            is_box && has_change ? figure.dispersion.limit(kSingleTestAlarms / (1. + threads))
                                 : strict;
        continue;
      }
      const double lenient = figure.dispersion.limit(kSingleTestAlarms);
      // A total comes just before its self.
      if (!figure.is_self &&
          direction_of(figures_[i + 1]) * score_of(scales_, figure.grain, figure.weights) > 0) {
        noise.limit = lenient;
      }
      const int direction = direction_of(figure);
      noise.part_grew_limit = direction > 0 ? lenient : strict;
      noise.part_shrank_limit = direction < 0 ? lenient : strict;
    }
  }

  // The least change from `value`, of at least `least`, whose expected score is `needed`.
  std::optional<double> least_change(double value, double grain, double needed,
                                     double least) const {
    if (!scales_.absolute) value = std::min(value, 100 - value);
    const auto is_enough = [&](double change) {
      const Both<double> weights{value / scales_.sides[kBefore].value_per_weight,
                                 (value + change) / scales_.sides[kAfter].value_per_weight};
      return score_of(scales_, grain, weights, wholes_of(scales_)) >= needed;
    };
    if (is_enough(least)) return least;
    const Change whole = change_of(scales_, diff_.runs[0].total);
    double most = scales_.absolute ? 10 * (whole.before + whole.after) : 100 - value;
    if (most < least || !is_enough(most)) return std::nullopt;
    for (int step = 0; step < 40; ++step) {
      const double middle = (least + most) / 2;
      (is_enough(middle) ? most : least) = middle;
    }
    return most;
  }

  Sensitivity sensitivity() {
    if (diff_.runs[0].total == Both<uint64_t>{}) return {};
    Sensitivity result{.in_any = 0};
    const double needed_if_new = Variance(1).limit(even_alarms_) + kNineInTen;
    // Otherwise there is no telling what a new function's samples would weigh.
    bool weigh_alike = std::min(sampling_.sample_weight[0], sampling_.sample_weight[1]) >= 0.5;
    for (const Figure& figure : figures_) {
      if (!figure.is_tested) continue;
      weigh_alike &= figure.grain < 2;
      if (!result.in_any) continue;
      const Change change = change_of(scales_, figure.weights);
      // A handful of samples says nothing of how a function would vary once it had grown.
      const double needed =
          figure.can_stand_out
              ? noise_of(figure).limit + kNineInTen * std::sqrt(figure.dispersion.value())
              : needed_if_new;
      result.in_any =
          least_change((change.before + change.after) / 2, figure.grain, needed, *result.in_any);
    }
    if (weigh_alike && !scales_.is_live_heap) result.if_new = least_change(0, 1, needed_if_new, 0);
    if (result.in_any && result.if_new) result.in_any = std::max(*result.in_any, *result.if_new);
    return result;
  }

  const Diff& diff_;
  const Sampling& sampling_;
  Scales& scales_;
  std::vector<Figure> figures_;  // Each function's total, and then its self.
  double even_alarms_ = 0;       // What every test gets.
};

}  // namespace

double score_of(const Scales& scales, double grain, const Both<double>& weights,
                const Both<double>& wholes) {
  Both<double> counts{};
  Both<double> exposures{};
  for (const size_t side : {kBefore, kAfter}) {
    const Scale& scale = scales.sides[side];
    const double sample_weight = scale.sample_weight * grain;
    counts[side] = weights[side] / sample_weight;
    exposures[side] = (scales.absolute ? 1 / scale.value_per_weight : wholes[side]) / sample_weight;
  }
  return count_score(counts, exposures, !scales.absolute);
}

double score_of(const Scales& scales, double grain, const Both<uint64_t>& weights) {
  return score_of(scales, grain, as_doubles(weights), wholes_of(scales));
}

Sensitivity judge_noise(const Diff& diff, const Sampling& sampling, Scales& scales) {
  return NoiseJudge(diff, sampling, scales).judge();
}

}  // namespace flame::host::diff
