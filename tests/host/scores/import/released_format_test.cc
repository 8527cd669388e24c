#include <gtest/gtest.h>

#include <boost/algorithm/hex.hpp>

#include "host/scores/import/run_scores.h"

namespace flame::host::scores::importer {
namespace {

// These bytes are in version 1. They must go on opening, so they are never regenerated.
TEST(BenchFile, FormatVersion1Opens) {
  const std::string file = boost::algorithm::unhex(std::string(
      "464C414D4552454301000000F14A9E7D0300000028000000D3E3FE710A26121408011205626F61726432092A"
      "070A010020809F492A096468727973746F6E653A032D4F32F14A9E7D03000000070000000057298912050A03"
      "696365F14A9E7D0300000045000000B2BCB8651A430A096468727973746F6E651201001A170A05646D697073"
      "1205444D49505319000000000020AC40220B0A01471201351A013520014A0D0A0B110000000000C092401801"
      "F14A9E7D030000000200000045216F132200"));
  const BoardScores board = scores_of_run(read_bench_runs(file, "a.bench").at(0), std::nullopt);
  EXPECT_EQ(board.name, "ice");
  EXPECT_TRUE(board.warnings.empty());
  const Score& score = board.scores.at(0);
  EXPECT_TRUE(score.valid());
  EXPECT_EQ(score.metric, "dmips");
  EXPECT_EQ(score.value / score.clock->mhz, 3);
  EXPECT_EQ(score.flags, "-O2");
}

}  // namespace
}  // namespace flame::host::scores::importer
