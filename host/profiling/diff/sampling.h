#pragma once

#include <optional>
#include <vector>

#include "host/profiling/diff/diff.h"

// How many independent samples the weights of a profile stand for.
namespace flame::host::diff {

// By row: the weight of one independent sample in it, which is also the variance of each unit of
// its weight. Nothing if the input does not say. It takes a single run.
std::optional<std::vector<double>> sample_weights(const DiffInput& input);

struct Sampling {
  Both<std::vector<uint32_t>> run_of_row;  // Where in Diff::runs each row of a measure ends.
  Both<std::vector<double>> variance;      // Of each run's own weight.
  Both<double> sample_weight{};            // As in Scale.
};

// Where an input does not say, it is estimated, with a warning. Nothing if that fails too.
std::optional<Sampling> sampling_of(const Diff& diff, Both<std::vector<uint32_t>> run_of_row,
                                    std::vector<std::string>& warnings);

}  // namespace flame::host::diff
