#pragma once

#include <string>

#include "common/base/unique_fd.h"

namespace flame::agent::bench {

// Held for the length of a benchmark or stress run, since two at once would spoil each other. It
// holds between agents that run from one file, needs no writable directory, and dies with its
// holder.
class BoardClaim {
 public:
  // `purpose` is what others are told: "a benchmark for 10.0.0.5:41234". Throws BusyError, saying
  // who has the board.
  explicit BoardClaim(const std::string& purpose);

 private:
  base::UniqueFd lock_;
  base::UniqueFd notice_;
};

}  // namespace flame::agent::bench
