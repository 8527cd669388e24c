#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <vector>

#include "tests/boards/board.h"
#include "tests/support/folded.h"
#include "tests/support/programs.h"

namespace flame::test {

inline constexpr char kFrequencyHz[] = "999";

// What a user gets from one recording.
struct Profiled {
  std::string messages;  // all that `connect` printed
  std::string event;
  FoldedStacks stacks;
  // The target's CPU time, as the samples have it and as the kernel counted it.
  double sampled_s = 0;
  double kernel_s = 0;

  // The number after `name` on a line that the workload printed. Throws flame::Error.
  double printed(const std::string& name) const;
};

// Drives the product as a user does. The cases share a workstation, and so its cache.
class BoardTest : public ::testing::Test {
 protected:
  // Keeps a failed case's recordings, and prints the board's logs.
  void TearDown() override;

  RunResult flamehost(const Arguments& arguments, const std::string& token = kToken) const;
  std::string new_recording_path();
  const std::string& last_recording_path() const { return recordings_.back(); }
  // These throw flame::Error when a command fails. `flags` may end in "--" and a command.
  Profiled record(const Arguments& flags, const std::string& address = board().address());
  // The same at the default rate.
  Profiled record_by_default(const Arguments& flags,
                             const std::string& address = board().address());
  Profiled analyse(const std::string& recording) const;
  void clear_cache() const;

  // Records until a share has statistical room, however few samples a second the board gives.
  FoldedStacks gather(const std::function<FoldedStacks(const std::string& seconds)>& record_for);
  // The same for a running program.
  FoldedStacks sample(const Arguments& flags);
  // The same for a workload that the agent starts.
  FoldedStacks sample_command(const std::string& workload, Arguments flags = {});

 private:
  std::vector<std::string> recordings_;
};

// For cases that need root, or a machine with nothing else on it.
class EmulatedBoardTest : public BoardTest {
 protected:
  void SetUp() override;
};

// For cases with an agent of an ordinary user, on the spare port.
class UnprivilegedTest : public EmulatedBoardTest {
 protected:
  void start_agent(int paranoid);
  void TearDown() override;

 private:
  std::unique_ptr<BoardJob> agent_;
};

// For cases that another kernel or PMU would not change.
class ArchTest : public BoardTest {
 protected:
  void SetUp() override;
};

struct Share {
  std::string chain;
  double percent;
};

// Both print what they measure, which is where the figures in docs/performance.md come from.
void expect_shares(const FoldedStacks& stacks, const std::vector<Share>& shares);
// `root` is the chain that a whole stack starts with.
void expect_rooted(const FoldedStacks& stacks, const std::string& root, double percent = 97);

// The profile of every build of tests/workloads/shares.c.
void expect_profile_of_shares(const FoldedStacks& stacks, const std::string& comm);

inline testing::AssertionResult mentions(std::string_view text, std::string_view part) {
  if (text.find(part) != std::string_view::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "no '" << part << "' in: " << text;
}

}  // namespace flame::test
