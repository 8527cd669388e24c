#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/probes/probe_catalogue.h"
#include "host/scores/model/scores.h"

namespace flame::host::scores {

struct Metric {
  std::string title;
  probes::Normalization normalization = probes::Normalization::kNone;
  probes::Better better = probes::Better::kUnknown;
  bool headline = false;  // Stands for its probe in summaries and rankings.
  bool detail = false;    // Folded away in reports.
  bool noisy = false;     // A tail or a count that varies too much to pass or fail a run by.
  bool is_index = false;
  bool approximate = false;
  probes::Topic topic = probes::Topic::kOther;
};

std::string_view topic_name(probes::Topic topic);

// A metric that this version does not know keeps its own name, and is not normalized.
Metric metric_of(const Score& score);

// Scores of one probe can be compared where the next two agree. The key is the metric's name, but
// the same for every order of Linpack, which logs and our probe name differently.
std::string_view metric_key(const Score& score);
// The settings that change what a unit of the score stands for: "limit 20000". May be empty.
std::string work_of(const Score& score);

// What must stand beside the figure, such as "RAM, not a disk". Usually empty.
std::string caveat_of(const Score& score);

// Empty if the score has no such parameter.
std::string_view parameter_of(const Score& score, std::string_view name);

// All that a report may say of a score. An invalid one has no figures.
struct Figures {
  std::string invalid_reason;
  std::optional<CpuClock> clock;
  std::optional<double> value;
  std::optional<double> per_mhz;
  std::optional<double> bytes_per_cycle;
  std::optional<double> cycles;
  std::optional<double> scaling;  // Of several threads, over the board's first one-thread score.
};

Figures figures_of(const Score& score, const BoardScores& board);

bool is_emulated(const BoardScores& board);

}  // namespace flame::host::scores
