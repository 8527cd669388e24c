#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "host/scores/scores.h"

namespace flame {

// How a figure is set against the clock. Only what the core alone limits grows with it.
enum class Normalization : uint8_t { kNone, kPerMhz, kBytesPerCycle, kCycles };

enum class Better : uint8_t { kUnknown, kHigher, kLower };

struct Metric {
  std::string title;
  Normalization normalization = Normalization::kNone;
  Better better = Better::kUnknown;
  bool headline = false;  // Stands for its probe in summaries and rankings.
};

// A metric that this version does not know keeps its own name, and is not normalized.
Metric metric_of(const Score& score);

// How our own probe measures, and what it cannot tell. Empty for an unknown probe.
std::string_view probe_method(std::string_view probe);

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

}  // namespace flame
