#pragma once

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "tests/boards/board_test.h"

namespace flame::test {

// Records with --off-cpu, and reads what the workload printed of itself.
template <typename Base>
class WaitsTest : public Base {
 protected:
  std::string output_of(Arguments arguments) const {
    arguments.insert(arguments.end(), {"-s", unstripped_workloads(board().model().arch)});
    const RunResult result = Base::flamehost(arguments);
    EXPECT_EQ(result.status, 0) << result;
    return result.out;
  }

  void record_waits(const Arguments& flags, const std::string& address = board().address()) {
    recording_ = Base::new_recording_path();
    Arguments arguments = {"connect", address, "--off-cpu", "-o", recording_};
    arguments.insert(arguments.end(), flags.begin(), flags.end());
    const RunResult result = Base::flamehost(arguments);
    ASSERT_EQ(result.status, 0) << result;
    messages_ = "\n" + result.out + result.err;
  }

  FoldedStacks view(const std::string& name) const {
    return FoldedStacks(output_of({"export", recording_, "-f", "folded", "--view", name}));
  }

  double printed_us(const std::string& name) const {
    const size_t line = messages_.find("\n" + name + " ");
    if (line == std::string::npos) throw std::runtime_error("no " + name + " in" + messages_);
    return std::stod(messages_.substr(line + name.size() + 2));
  }

  double recorded_us() const {
    const std::string text = output_of({"report", recording_, "--json"});
    const nlohmann::json report = nlohmann::json::parse(text);
    return report.at("origin").at("duration_ns").get<double>() / 1e3;
  }

  static void expect_time(const FoldedStacks& stacks, const std::string& chain, double truth_us,
                          double percent) {
    const auto found_us = static_cast<double>(stacks.with(chain).total());
    fmt::print("  {:+.2f}% of {:.0f} ms: {}\n", 100 * (found_us / truth_us - 1), truth_us / 1e3,
               chain);
    EXPECT_NEAR(found_us, truth_us, truth_us * percent / 100) << chain << '\n' << stacks;
  }

  // A busy machine draws out the start and the end, which the workload cannot time.
  void expect_whole_lives(const FoldedStacks& wall, const std::vector<std::string>& threads,
                          bool is_busy) const {
    const double least_us = printed_us("elapsed");
    const double most_us = recorded_us();
    for (const std::string& thread : threads) {
      const auto found_us = static_cast<double>(wall.with(thread).total());
      fmt::print("  {:+.2f}% of {:.0f} ms: {}\n", 100 * (found_us / least_us - 1), least_us / 1e3,
                 thread);
      EXPECT_GE(found_us, 0.95 * least_us) << thread << wall;
      EXPECT_LE(found_us, 1.05 * (is_busy ? most_us : least_us)) << thread << wall;
    }
  }

  std::string recording_;
  std::string messages_;
};

}  // namespace flame::test
