// calls
// Functions that end in every way, for --span FUNCTION. It knows nothing of spans. Each is called
// in 40 rounds, and at the end it prints the median length of `serve` by its own clock.
#include <algorithm>
#include <cstdio>
#include <vector>

#include "workload.h"

namespace shop {

FRAME void reply(uint64_t unit) {
  spin(unit);
  STAY();
}

// Half of its time is in the function to which it ends by jumping.
FRAME void serve(uint64_t unit) {
  spin(unit);
  reply(unit);
}

FRAME void descend(int depth) {
  if (depth > 1) descend(depth - 1);
  spin(100);
  STAY();
}

FRAME void check(int round) {
  spin(100);
  if (round % 4 == 0) throw round;
}

}  // namespace shop

int main() {
  const auto unit = static_cast<uint64_t>(iterations_per_s() * 0.005);
  std::vector<double> lengths_s;
  int caught = 0;
  for (int round = 0; round < 40; ++round) {
    const double start_s = now_s();
    shop::serve(unit);
    lengths_s.push_back(now_s() - start_s);
    shop::reply(100);
    spin(next_unit());  // Or the rounds would be in step with the default rate.
    shop::descend(3);
    try {
      shop::check(round);
    } catch (int) {
      ++caught;
    }
  }
  std::sort(lengths_s.begin(), lengths_s.end());
  std::printf("p50_us %.0f\ncaught %d\n", lengths_s[19] * 1e6, caught);
}
