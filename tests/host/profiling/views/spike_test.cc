#include "host/profiling/views/spike.h"

#include <gtest/gtest.h>

#include <sstream>

#include "host/profiling/views/trigger_report.h"
#include "tests/host/profiling/views/sketch.h"

namespace flame::host::views {
namespace {

class Spikes : public testing::Test {
 protected:
  void run(const std::string& function, int from_ms, int to_ms, int every_ms) {
    for (int ms = from_ms; ms < to_ms; ms += every_ms) {
      sketch_.add("app", {"main", function, "spin"}, 1);
      sketch_.profile().measures[0].time_ns.back() = ms * base::kNsPerMs;
    }
  }

  // A third of a core, which in 29 s outweighs the spike many times.
  void poll(int from_ms, int to_ms) { run("poll_inputs", from_ms, to_ms, 30); }
  void rebuild(int from_ms) { run("rebuild_index", from_ms, from_ms + 1000, 10); }
  std::optional<Spike> spike() { return find_spike(sketch_.profile(), trigger_); }

  Sketch sketch_;
  model::Trigger trigger_{
      .time_ns = 29'900 * base::kNsPerMs, .condition = "cpu>80%", .text = "hot"};
};

TEST_F(Spikes, NameWhatTookOverRatherThanTheHottestFunction) {
  poll(0, 29'000);
  rebuild(29'000);
  sketch_.profile().triggers = std::make_shared<model::Triggers>(model::Triggers{{trigger_}});
  std::ostringstream out;
  write_trigger_lines(out, sketch_.profile());
  EXPECT_TRUE(
      out.str().ends_with("hot\n  rebuild_index had 100% of the samples as it fired, and 0% in the "
                          "quiet time before; --time 29.2,29.9 shows that moment\n"))
      << out.str();
  EXPECT_EQ(triggers_json(sketch_.profile()).at(0).at("spike").at("function"), "rebuild_index");
}

TEST_F(Spikes, AreNamedThoughEarlierOnesFillTheLeadUp) {
  for (int ms = 4'000; ms < 30'000; ms += 5'000) {
    run("poll_inputs", ms - 4'000, ms, 500);
    rebuild(ms);
  }
  const Spike found = spike().value_or(Spike{});
  EXPECT_EQ(found.function, "rebuild_index");
  EXPECT_EQ(found.quiet_share, 0);
}

TEST_F(Spikes, AreNamedAfterAnIdleLeadUp) {
  rebuild(29'000);
  EXPECT_EQ(spike_text(spike().value_or(Spike{})), "spin had 100% of the samples as it fired");
}

TEST_F(Spikes, AreNotNamedIfTheUsualWorkOnlyGrew) {
  poll(0, 29'000);
  run("poll_inputs", 29'000, 30'000, 10);
  EXPECT_FALSE(spike());
}

}  // namespace
}  // namespace flame::host::views
