#pragma once

#include <optional>

#include "host/profiling/diff/diff.h"
#include "host/profiling/diff/sampling.h"

// Which changes chance can explain. docs/diff.md gives the method.
namespace flame::host::diff {

inline Both<double> as_doubles(const Both<uint64_t>& weights) {
  return {static_cast<double>(weights[kBefore]), static_cast<double>(weights[kAfter])};
}

// By how many standard deviations of sampling a figure grew. `wholes` matter only to shares.
double score_of(const Scales& scales, double grain, const Both<double>& weights,
                const Both<double>& wholes);
double score_of(const Scales& scales, double grain, const Both<uint64_t>& weights);

// As in Verdict.
struct Sensitivity {
  std::optional<double> in_any;
  std::optional<double> if_new;
};

// Sets the sample weights and the noise of `scales`.
Sensitivity judge_noise(const Diff& diff, const Sampling& sampling, Scales& scales);

}  // namespace flame::host::diff
