#pragma once

#include "host/scores/model/scores.h"

namespace flame::host::scores {

// Whether two scores of one probe were run with the same settings.
bool did_the_same_work(const Score& a, const Score& b);

// As work_of, but for the number and size of the files, which depend on the board's storage.
std::string work_without_file_sizes(const Score& score);

// Whether one is our Dhrystone, which forbids inlining, and the other a build that may allow it.
bool differ_in_inlining(const Score& a, const Score& b);

// Whether its caveat says for certain that the figure is not of what its title names.
bool measures_something_else(const Score& score);

// Whether it is from the reference STREAM, with arrays that together fit in so many bytes.
bool is_stream_within(const Score& score, uint64_t bytes);

// Whether the agent ran the user's own program for it.
bool is_users_build(const Score& score, const BoardScores& board);

// A bad log beside a good one says nothing of the board, unlike a failed check of our own probe.
bool is_superseded(const Score& score, const BoardScores& board);

}  // namespace flame::host::scores
