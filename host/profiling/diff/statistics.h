#pragma once

#include "host/profiling/diff/diff.h"

namespace flame::host::diff {

// How often an unchanged program may raise an alarm: 5% in all.
inline constexpr double kFunctionAlarms = 0.03;
inline constexpr double kTotalAlarms = 0.02;

// By how many standard deviations the second count is above what the exposures predict. It is the
// root of the G-test with Yates's correction, which stays close to the exact tests at any count. If
// the counts `are_shares`, the exposures are their wholes.
double count_score(const Both<double>& counts, const Both<double>& exposures, bool are_shares);

// A variance whose parts are known more or less well.
class Variance {
 public:
  explicit Variance(double known) : value_(known) {}

  // Adds what an estimate with so many degrees of freedom has beyond the variance so far.
  void raise_to(double estimate, double freedom);

  double value() const { return value_; }
  // The distance from the mean, to either side, that is passed with this chance.
  double limit(double chance) const;

 private:
  double value_;
  double doubt_ = 0;  // The denominator of Satterthwaite's degrees of freedom.
};

}  // namespace flame::host::diff
