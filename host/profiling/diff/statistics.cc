#include "host/profiling/diff/statistics.h"

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>

namespace flame::host::diff {
namespace {

// Beyond this, Student's distribution is as good as normal.
constexpr double kMostFreedom = 1e5;

// Half of one cell's deviance, in a form that is accurate for huge counts too.
double cell_deviance(double expected, double excess) {
  if (expected <= 0) return 0;
  if (expected + excess <= 0) return expected;
  return (expected + excess) * std::log1p(excess / expected) - excess;
}

}  // namespace

double count_score(const Both<double>& counts, const Both<double>& exposures, bool are_shares) {
  const double exposure = exposures[kBefore] + exposures[kAfter];
  if (exposure <= 0) return 0;
  const double rate = (counts[kBefore] + counts[kAfter]) / exposure;
  const double difference =
      (counts[kAfter] * exposures[kBefore] - counts[kBefore] * exposures[kAfter]) / exposure;
  if (std::abs(difference) <= 0.5) return 0;
  const double excess = difference - std::copysign(0.5, difference);
  const auto of_both_sides = [&](double of_exposure, double after_excess) {
    return cell_deviance(of_exposure * exposures[kAfter], after_excess) +
           cell_deviance(of_exposure * exposures[kBefore], -after_excess);
  };
  const double half =
      of_both_sides(rate, excess) + (are_shares ? of_both_sides(1 - rate, -excess) : 0);
  return std::copysign(std::sqrt(2 * std::max(half, 0.)), excess);
}

void Variance::raise_to(double estimate, double freedom) {
  if (freedom <= 0 || estimate <= value_) return;
  doubt_ += std::pow(estimate - value_, 2) / freedom;
  value_ = estimate;
}

double Variance::limit(double chance) const {
  using namespace boost::math;
  using InDoubles = policies::policy<policies::promote_double<false>>;
  const double square = value_ * value_;
  if (square >= kMostFreedom * doubt_) {
    const normal_distribution<double, InDoubles> normal;
    return std::sqrt(value_) * quantile(complement(normal, chance / 2));
  }
  const students_t_distribution<double, InDoubles> student(std::max(square / doubt_, 1.));
  return std::sqrt(value_) * quantile(complement(student, chance / 2));
}

}  // namespace flame::host::diff
