#include "tests/boards/board_test.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "common/base/error.h"

namespace flame::test {
namespace {

constexpr double kTolerancePoints = 5;
// A share of 50% of this many samples has a sigma of 1.1 points, so 5 points is 4.5 sigma.
constexpr uint64_t kEnoughSamples = 2000;
constexpr int kMaxRecordings = 20;
// Its work comes before the known profile, and has a root of its own.
constexpr char kLoader[] = "ld-linux*";

const Workstation& user() {
  static const Workstation workstation;
  return workstation;
}

RunResult checked(RunResult result) {
  if (result.status != 0)
    throw base::Error("flamehost failed: " + ::testing::PrintToString(result));
  return result;
}

std::string symbols() {
  return unstripped_workloads(board().model().arch);
}

std::string repeated(const std::string& text, int times) {
  std::string result;
  for (int i = 0; i < times; ++i) result += text;
  return result;
}

}  // namespace

double Profiled::printed(const std::string& name) const {
  const size_t line = messages.find("\n" + name + " ");
  if (line == std::string::npos) throw base::Error("no " + name + " in " + messages);
  return std::stod(messages.substr(line + name.size() + 2));
}

void BoardTest::TearDown() {
  if (!HasFailure()) return;
  const auto* test = ::testing::UnitTest::GetInstance()->current_test_info();
  const std::filesystem::path kept = build_path(fmt::format(
      "tests/boards/failed/{}/{}.{}", board().model().name, test->test_suite_name(), test->name()));
  std::filesystem::remove_all(kept);
  for (const std::filesystem::path recording : recordings_) {
    if (exists(recording)) write_file(kept / recording.filename(), read_file(recording));
  }
  fmt::print("{}\nThe recordings are in {}\n", board().logs(), kept.string());
}

RunResult BoardTest::flamehost(const Arguments& arguments, const std::string& token) const {
  // Cases look for one warning or its absence, whichever others a board happens to earn.
  Arguments words = arguments;
  if (std::ranges::count(Arguments{"connect", "export", "latency", "report"}, words.at(0)) > 0)
    words.insert(words.begin() + 1, "--all-warnings");
  return user().flamehost(
      words, {.environment = {{"FLAME_TOKEN", token}}, .timeout = std::chrono::minutes(4)});
}

std::string BoardTest::new_recording_path() {
  static int count = 0;
  return recordings_.emplace_back(user().home() / fmt::format("{}.flame", ++count));
}

Profiled BoardTest::record(const Arguments& flags, const std::string& address) {
  Arguments faster = {"-F", kFrequencyHz};
  faster.insert(faster.end(), flags.begin(), flags.end());
  return record_by_default(faster, address);
}

Profiled BoardTest::record_by_default(const Arguments& flags, const std::string& address) {
  const std::string recording = new_recording_path();
  Arguments arguments = {"connect", address, "-o", recording, "-s", symbols()};
  arguments.insert(arguments.end(), flags.begin(), flags.end());
  const RunResult connected = checked(flamehost(arguments));
  Profiled profiled = analyse(recording);
  profiled.messages = connected.out + connected.err;
  return profiled;
}

Profiled BoardTest::analyse(const std::string& recording) const {
  const auto report = nlohmann::json::parse(
      checked(flamehost({"report", recording, "--json", "-s", symbols()})).out);
  Profiled profiled{
      .event = report.at("event"),
      .stacks = FoldedStacks(
          checked(flamehost({"export", recording, "-f", "folded", "-s", symbols()})).out)};
  if (const auto& time = report.at("origin").at("cpu_time"); !time.is_null()) {
    profiled.sampled_s = time.at("sampled_ns").get<double>() / 1e9;
    profiled.kernel_s = time.at("kernel_ns").get<double>() / 1e9;
  }
  EXPECT_EQ(report.at("samples").get<uint64_t>(), profiled.stacks.total());
  if (profiled.stacks.total() > 0) {
    EXPECT_NEAR(100 * report.at("complete_stacks").get<double>(),
                100 - profiled.stacks.percent("[truncated]"), 0.1);
  }
  fmt::print("  {} samples of {}, {} lost\n", profiled.stacks.total(), profiled.event,
             report.at("lost").dump());
  return profiled;
}

void BoardTest::clear_cache() const {
  std::filesystem::remove_all(user().home() / "cache");
}

FoldedStacks BoardTest::gather(const std::function<FoldedStacks(const std::string&)>& record_for) {
  // Learnt, since starting a recording costs an emulator as much as seconds of sampling.
  static double samples_per_s = 700;
  FoldedStacks stacks;
  for (int count = 0; stacks.total() < kEnoughSamples; ++count) {
    if (count == kMaxRecordings) throw base::Error(fmt::format("only {} samples", stacks.total()));
    const auto missing = static_cast<double>(kEnoughSamples - stacks.total());
    const double seconds = std::clamp(1.25 * missing / samples_per_s, 2.0, 10.0);
    const FoldedStacks recorded = record_for(fmt::format("{:.1f}", seconds));
    if (recorded.total() == 0) throw base::Error("a recording has no samples");
    samples_per_s = static_cast<double>(recorded.total()) / seconds;
    stacks.add(recorded);
  }
  return stacks;
}

FoldedStacks BoardTest::sample(const Arguments& flags) {
  return gather([&](const std::string& seconds) {
    Arguments timed = flags;
    timed.insert(timed.end(), {"-d", seconds + "s"});
    return record(timed).stacks;
  });
}

FoldedStacks BoardTest::sample_command(const std::string& workload, Arguments flags) {
  flags.insert(flags.end(), {"--", board().workload_path(workload), ""});
  return gather([&](const std::string& seconds) {
    flags.back() = seconds;
    return record(flags).stacks;
  });
}

void ArchTest::SetUp() {
  if (!board().model().stands_for_arch) GTEST_SKIP() << "runs on another board of this kind";
}

void EmulatedBoardTest::SetUp() {
  if (!board().emulated()) GTEST_SKIP() << "needs a machine of its own";
}

void UnprivilegedTest::start_agent(int paranoid) {
  board().output_of(fmt::format("echo {} >/proc/sys/kernel/perf_event_paranoid", paranoid));
  agent_ = std::make_unique<BoardJob>(
      fmt::format("su user -c 'FLAME_TOKEN={} exec /opt/flameagent --listen 0.0.0.0:{}'", kToken,
                  Board::kSparePort));
  board().wait_for_listener(Board::kSparePort);
}

void UnprivilegedTest::TearDown() {
  EmulatedBoardTest::TearDown();
  if (!agent_) return;
  agent_.reset();
  board().wait_until(fmt::format("! netstat -ltn | grep -q ':{} '", Board::kSparePort));
  board().output_of("echo 3 >/proc/sys/kernel/perf_event_paranoid");
}

void expect_shares(const FoldedStacks& recorded, const std::vector<Share>& shares) {
  const FoldedStacks stacks = recorded.without(kLoader);
  double worst_points = 0;
  std::string found;
  for (const auto& [chain, percent] : shares) {
    const double measured = stacks.percent(chain);
    worst_points = std::max(worst_points, std::abs(measured - percent));
    found += fmt::format("{:5.1f}% for {}%: {:.100}\n", measured, percent, chain);
  }
  fmt::print("  worst share off by {:.1f} points\n", worst_points);
  EXPECT_LE(worst_points, kTolerancePoints) << found << stacks;
}

void expect_rooted(const FoldedStacks& stacks, const std::string& root, double percent) {
  const FoldedStacks complete = stacks.without("[truncated]");
  const FoldedStacks misplaced = complete.without(root).without(kLoader);
  const uint64_t rooted = complete.total() - misplaced.total();
  const double measured = 100.0 * static_cast<double>(rooted) / static_cast<double>(stacks.total());
  fmt::print("  {:.1f}% of stacks reach their root\n", measured);
  EXPECT_GE(measured, percent) << "truncated: " << stacks.with("[truncated]") << "not under "
                               << root << ": " << misplaced;
}

void expect_profile_of_shares(const FoldedStacks& stacks, const std::string& comm) {
  const std::string round = "main;run_round;";
  expect_shares(stacks, {{round + "call_plugin;plugin_entry;plugin_filter;spin", 25},
                         {round + "call_inlined;inlined_outer;inlined_inner;spin", 20},
                         {round + "sort_keys;*qsort*;...;compare_keys;spin", 15},
                         {round + repeated("recurse;", 200) + "spin", 10},
                         {round + "big_frame;spin", 20},
                         {round + "send_signal;*;...;on_signal;spin", 10}});
  expect_rooted(stacks, comm + ";_start;...;main");
}

}  // namespace flame::test
