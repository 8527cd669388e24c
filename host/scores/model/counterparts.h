#pragma once

#include <map>

#include "host/scores/model/scores.h"

namespace flame::host::scores {

// For each score of one board, the score of another that measures the same work on as many threads.
class Counterparts {
 public:
  // Both must outlive it. `other` may be null.
  Counterparts(const BoardScores& board, const BoardScores* other);

  // Null if it has none.
  const Score* of(const Score& score) const { return pairs_.at(&score); }

 private:
  std::map<const Score*, const Score*> pairs_;
};

}  // namespace flame::host::scores
