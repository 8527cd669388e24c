#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "host/profiling/unwind/rule.h"

namespace flame::host::unwind {

struct Disagreement {
  uint64_t address = 0;
  Rule stated;
  Rule analyzed;  // Of kind kNone for no answer.
};

struct Tally {
  size_t agree = 0;
  // Nothing conflicts, but one rule uses sp where the other uses fp, or the link register where the
  // other uses its saved copy.
  size_t other_form = 0;
  std::vector<Disagreement> no_answer;
  std::vector<Disagreement> wrong;

  size_t total() const { return agree + other_form + no_answer.size() + wrong.size(); }
  double percent(size_t count) const { return 100.0 * count / total(); }
};

struct Agreement {
  Tally program_counters;
  Tally return_addresses;
  // Instructions with no CFI to compare with, and those of them that the analysis gave up on.
  size_t without_cfi = 0;
  std::vector<Disagreement> without_any_rule;
};

// Compares the instruction analysis, which sees no table and no symbol, with the file's own CFI at
// every `stride`th instruction.
Agreement measure_agreement(const std::filesystem::path& path, size_t stride);

}  // namespace flame::host::unwind
