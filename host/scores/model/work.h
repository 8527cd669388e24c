#pragma once

#include "host/scores/model/scores.h"

namespace flame::host::scores {

// Whether two scores of one probe were run with the same settings.
bool did_the_same_work(const Score& a, const Score& b);

// A bad log beside a good one says nothing of the board, unlike a failed check of our own probe.
bool is_superseded(const Score& score, const BoardScores& board);

}  // namespace flame::host::scores
