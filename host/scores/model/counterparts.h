#pragma once

#include <map>
#include <optional>

#include "host/scores/model/changes.h"
#include "host/scores/model/scores.h"

namespace flame::host::scores {

// For each score of one board, the score of another that measures the same work on as many threads.
class Counterparts {
 public:
  // Both must outlive it. `other` may be null.
  Counterparts(const BoardScores& board, const BoardScores* other);

  // Null if it has none.
  const Score* of(const Score& score) const { return pairs_.at(&score); }
  // From its counterpart to `score`. Nothing if it has none, or as change_between.
  std::optional<ScoreChange> change_of(const Score& score) const;

 private:
  const BoardScores& board_;
  const BoardScores* other_;
  std::map<const Score*, const Score*> pairs_;
};

}  // namespace flame::host::scores
