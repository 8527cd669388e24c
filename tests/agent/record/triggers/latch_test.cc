#include "agent/record/triggers/latch.h"

#include <gmock/gmock.h>

#include <vector>

namespace flame::agent::triggers {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// The times at which it fires, with one reading at each.
std::vector<uint64_t> firings(const std::vector<double>& values) {
  Latch latch({.limit = 80, .calm_level = 64, .calm_ns = 3, .long_calm_ns = 6});
  std::vector<uint64_t> times;
  for (uint64_t time = 0; time < values.size(); ++time) {
    if (latch.fires(values[time], time)) times.push_back(time);
  }
  return times;
}

TEST(Latch, FiresOnlyAboveTheLimit) {
  EXPECT_THAT(firings({0, 79, 80, 10}), IsEmpty());
  EXPECT_THAT(firings({81}), ElementsAre(0));
}

TEST(Latch, MakesOneEventOfAValueThatStaysOrFlutters) {
  EXPECT_THAT(firings(std::vector<double>(100, 99)), ElementsAre(0));
  EXPECT_THAT(firings({10, 81, 79, 81, 78, 77, 79, 76, 82, 79, 81}), ElementsAre(1));
  EXPECT_THAT(firings({99, 0, 0, 99, 0, 0, 99, 0, 70, 0, 0, 99}), ElementsAre(0));
}

TEST(Latch, FiresAgainAfterACalm) {
  EXPECT_THAT(firings({99, 0, 0, 0, 99}), ElementsAre(0, 4));
}

TEST(Latch, FiresAgainFromALoadThatSettledJustUnderTheLimit) {
  EXPECT_THAT(firings({99, 75, 75, 75, 75, 75, 75, 99}), ElementsAre(0, 7));
}

}  // namespace
}  // namespace flame::agent::triggers
