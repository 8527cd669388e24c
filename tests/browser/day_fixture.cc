#include "tests/browser/day_fixture.h"

#include <fmt/format.h>

#include <cmath>
#include <numbers>
#include <random>

#include "tests/browser/tracks_fixtures.h"
#include "tests/host/profiling/views/sketch.h"

namespace flame::fixtures {
namespace {

namespace model = host::model;

constexpr uint32_t kHour = 3600;
constexpr uint32_t kDay = 24 * kHour;
constexpr uint32_t kPauseStart = 20 * kHour;
constexpr uint32_t kPauseEnd = kPauseStart + kHour / 2;
constexpr uint32_t kWorkers = 8;

class Day {
 public:
  explicit Day(uint32_t rate) : rate_(rate) {
    const model::StringId process = sketch_.builder().string("server");
    for (uint32_t i = 0; i <= kWorkers; ++i) {
      const model::StringId name = sketch_.builder().string(i < kWorkers ? "worker" : "upkeep");
      sketch_.builder().thread({100, 100 + i, name, process});
    }
    model::Profile& profile = sketch_.profile();
    profile.origin = {"board-7", "Test board", "riscv64", "6.12.0", "server", {}, ns(kDay)};
    profile.tracks = hot_run(kDay, "cpu-thermal").tracks;
    profile.gaps = {{ns(kPauseStart), ns(kPauseEnd), model::MissingSamples::Cause::kNotRecorded}};
  }

  model::Profile record() {
    const Job serve = job("serve", 20'000);
    const Job rotate = job("rotate_logs", 200);
    const Job backup = job("compress_backup", 200);
    const Job rebuild = job("rebuild_index", 1);
    for (uint32_t second = 0; second < kDay; ++second) {
      if (second >= kPauseStart && second < kPauseEnd) continue;
      const double load = 1 - std::cos(2 * std::numbers::pi * second / kDay) / 3;
      add(serve, std::lround(load * rate_ * (0.9 + 0.2 * share())), second, 0, kWorkers);
      if (second % (kHour / 2) < 20) add(rotate, rate_ / 2, second, kWorkers, 1);
      if (second >= 3 * kHour && second < 3 * kHour + 2400) {
        add(backup, rate_ / 2, second, kWorkers, 1);
      }
      if (second == 51'234) add(rebuild, 3 * rate_, second, kWorkers, 1);
    }
    return std::move(sketch_.profile());
  }

 private:
  using Job = std::vector<model::StackId>;  // The commonest first.

  static uint64_t ns(uint64_t seconds) { return seconds * base::kNsPerSecond; }
  double share() { return static_cast<double>(random_() >> 11) * 0x1p-53; }

  // Each stack branches off an earlier one.
  Job job(std::string_view name, size_t stacks) {
    constexpr const char* kVerbs[] = {"parse", "check", "find", "copy", "encode", "send", "free"};
    constexpr const char* kNouns[] = {"header", "route", "token", "buffer", "session", "record"};
    model::ProfileBuilder& builder = sketch_.builder();
    const model::StackId root = builder.stack(model::kEmptyStack, sketch_.frame("run_thread", 0));
    Job made{builder.stack(root, sketch_.frame(name, 0))};
    while (made.size() < stacks) {
      model::StackId stack = made[random_() % made.size()];
      for (uint64_t calls = 1 + random_() % 3; calls > 0; --calls) {
        const uint64_t id = random_() % std::min<size_t>(42 * made.size(), 3000);
        const std::string function = fmt::format("{}_{}{}", kVerbs[id % 7], kNouns[id / 7 % 6],
                                                 id < 42 ? "" : std::to_string(id / 42));
        stack = builder.stack(stack, sketch_.frame(function, random_() % 4));
      }
      made.push_back(stack);
    }
    return made;
  }

  // By Zipf's law.
  void add(const Job& stacks, uint32_t samples, uint32_t second, uint32_t first_thread,
           uint32_t threads) {
    const double scale = std::log(stacks.size() + 0.99);
    for (uint32_t i = 0; i < samples; ++i) {
      const auto rank = static_cast<size_t>(std::exp(scale * share()));
      const auto bits = static_cast<uint32_t>(random_());
      const auto within_ns = static_cast<uint64_t>((i + share()) / samples * 0.9999 * ns(1));
      sketch_.profile().measures[0].add({ns(second) + within_ns, first_thread + bits / 4 % threads,
                                         bits % 4, stacks[rank - 1], 1});
    }
  }

  uint32_t rate_;
  host::views::Sketch sketch_;
  std::mt19937_64 random_{1};
};

}  // namespace

model::Profile day(uint32_t samples_per_second) {
  return Day(samples_per_second).record();
}

}  // namespace flame::fixtures
