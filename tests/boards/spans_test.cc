// Spans, against what frames.c, marks.c and calls.cc in tests/workloads say of themselves.

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "tests/boards/board_test.h"

namespace flame::test {
namespace {

template <typename Base>
class SpansTest : public Base {
 protected:
  RunResult succeed(Arguments arguments) const {
    arguments.insert(arguments.begin() + 2, {"-s", unstripped_workloads(board().model().arch)});
    RunResult result = Base::flamehost(arguments);
    EXPECT_EQ(result.status, 0) << result;
    return result;
  }

  void record_spans(const Arguments& flags, const std::string& address = board().address()) {
    recording_ = Base::new_recording_path();
    Arguments arguments = {"connect", address, "-o", recording_};
    arguments.insert(arguments.end(), flags.begin(), flags.end());
    const RunResult result = succeed(arguments);
    said_.messages = "\n" + result.out + result.err;
    EXPECT_FALSE(mentions(said_.messages, "the command")) << said_.messages;
    read_spans();
  }

  void read_spans() {
    const auto latency = nlohmann::json::parse(succeed({"latency", recording_, "--json"}).out);
    spans_.clear();
    for (const nlohmann::json& span : latency.at("spans")) spans_[span.at("name")] = span;
  }

  double figure(const std::string& name, const char* key) const {
    return spans_.contains(name) ? spans_.at(name).at(key).template get<double>() : 0;
  }
  double count(const std::string& name) const { return figure(name, "count"); }

  void expect_own_length(const std::string& name, const char* key) const {
    const double truth_us = said_.printed(key);
    fmt::print("  {} of {}: {:+.2f}% of {:.0f}\n", key, name,
               100 * (figure(name, key) / truth_us - 1), truth_us);
    EXPECT_NEAR(figure(name, key), truth_us, 0.05 * truth_us) << key;
  }

  FoldedStacks inside(const Arguments& flags) const {
    Arguments arguments = {"export", recording_, "-f", "folded", "--span"};
    arguments.insert(arguments.end(), flags.begin(), flags.end());
    return FoldedStacks(succeed(arguments).out);
  }

  void expect_whole_family() const {
    const std::map<std::string, double> truth = {
        {"thread", 100}, {"signal", 100}, {"child", 100}, {"parent", 10}, {"after exec", 10}};
    for (const auto& [name, times] : truth) EXPECT_EQ(count(name), times) << name << said_.messages;
    const FoldedStacks stacks = inside({"thread"});
    EXPECT_GT(stacks.with("in_thread").total(), 0) << stacks;
    EXPECT_EQ(stacks.with("in_no_span").total(), 0) << stacks;
  }

  std::string recording_;
  Profiled said_;
  std::map<std::string, nlohmann::json> spans_;
};

using Spans = SpansTest<BoardTest>;
using SpansOfArch = SpansTest<ArchTest>;
using SpansOfUser = SpansTest<UnprivilegedTest>;

// At the default rate. Some 20 slow frames hold 60 samples, of which 4 are not the extra
// function's.
TEST_F(Spans, HaveTheProgramsOwnLengthsAndShowWhatTheSlowOnesDo) {
  record_spans({"--", board().workload_path("frames"), "3"});
  EXPECT_EQ(count("frame"), said_.printed("frame_count"));
  EXPECT_EQ(count("draw"), said_.printed("frame_count"));
  expect_own_length("frame", "p50_us");
  // This machine may hold the program up between its two clocks, or make a fast frame slow.
  if (board().emulated()) expect_own_length("frame", "max_us");

  const std::string limit = fmt::format("{:.0f}us", 8 * said_.printed("p50_us"));
  const FoldedStacks slow = inside({"frame", "--slower-than", limit});
  EXPECT_GT(slow.percent("run_frame;collect_garbage"), 60) << slow;
  const FoldedStacks all = inside({"frame"});
  EXPECT_LT(all.percent("between_frames"), 2) << all;
  const RunResult diff =
      succeed({"diff", recording_, "--span", "frame", "--slower-than", limit, "--json"});
  EXPECT_EQ(nlohmann::json::parse(diff.out).at("functions").at(0).at("name"), "collect_garbage");
}

TEST_F(SpansOfArch, OfThreadsSignalsAndBriefChildrenAreAllThere) {
  const bool has_musl = board().model().arch == "riscv64" || board().model().arch == "aarch64";
  record_spans({"--", board().workload_path(has_musl ? "marks-musl" : "marks"), "family"});
  expect_whole_family();
}

TEST_F(SpansOfArch, InAContainerBelongToTheRightThreads) {
  const std::string container = board().workload_path("container");
  if (!board().emulated() && board().run(container + " /bin/true 0 0").status == 77) {
    GTEST_SKIP() << "this machine refuses namespaces";
  }
  record_spans({"--", container, board().workload_path("marks"), "family", "1"});
  expect_whole_family();
}

TEST_F(SpansOfArch, InAFloodTheSlowOnesAreKept) {
  record_spans({"--", board().workload_path("marks"), "flood"});
  const size_t notice = said_.messages.find(" spans were overwritten");
  const double lost = notice == std::string::npos
                          ? 0
                          : std::stod(said_.messages.substr(said_.messages.rfind(' ', notice - 1)));
  EXPECT_EQ(count("tick") + lost, said_.printed("ticks")) << said_.messages;
  EXPECT_LT(std::filesystem::file_size(recording_), 1 << 20);
  const auto slow = nlohmann::json::parse(
      succeed({"latency", recording_, "--json", "--span", "tick", "--slower-than", "1.9ms"}).out);
  EXPECT_GE(slow.at("spans").at(0).at("count"), 20);
}

TEST_F(SpansOfArch, AProgramCannotHarmTheAgentOrSpeakForAnother) {
  record_spans({"--", "sh", "-c", board().workload_path("marks") + " vandal && true"});
  EXPECT_EQ(count("honest"), 10);
  EXPECT_EQ(count("forged"), 0);
  EXPECT_TRUE(mentions(said_.messages, "no such thread"));
}

TEST_F(SpansOfUser, ComeFromARunningProgramAndItsLaterChildren) {
  start_agent(2);
  const BoardJob job("su user -c 'exec /opt/marks watch >/tmp/watch.log'");
  board().wait_until("grep -q idle /tmp/watch.log");
  record_spans({"--name", "marks", "-d", "1s"}, board().spare_address());
  EXPECT_GT(count("watch"), 100) << said_.messages;
  EXPECT_NEAR(count("child"), count("watch") / 50, 2) << said_.messages;
}

class FunctionSpans : public Spans {
 protected:
  void SetUp() override {
    if (board().emulated()) return;
    if (board().run("[ -d /sys/bus/event_source/devices/uprobe ] && [ $(id -u) = 0 ]").status !=
        0) {
      GTEST_SKIP() << "needs root, and a kernel with uprobes";
    }
  }
};

TEST_F(FunctionSpans, FollowTailCallsRecursionAndExceptions) {
  const Arguments flags = {"--span", "shop::serve", "--span", "shop::descend",
                           "--span", "shop::check", "--",     board().workload_path("calls")};
  if (board().model().has_c910_kernel()) {
    Arguments arguments = {"connect", board().address(), "-o", new_recording_path()};
    arguments.insert(arguments.end(), flags.begin(), flags.end());
    const RunResult refused = flamehost(arguments);
    EXPECT_EQ(refused.status, 1);
    EXPECT_TRUE(mentions(refused.err, "CONFIG_UPROBE_EVENTS"));
    EXPECT_TRUE(mentions(refused.err, "flame_span.h"));
    return;
  }
  record_spans(flags);
  EXPECT_EQ(said_.printed("caught"), 10);
  EXPECT_EQ(count("shop::serve"), 40);
  EXPECT_EQ(count("shop::descend"), 120);
  EXPECT_EQ(count("shop::check"), 30);
  EXPECT_TRUE(
      mentions(said_.messages, "10 of the 40 calls of shop::check were not seen to return"));
  expect_own_length("shop::serve", "p50_us");
  const FoldedStacks stacks = inside({"shop::serve"});
  EXPECT_GT(stacks.percent("main;shop::reply;spin"), 0) << stacks;
  EXPECT_GT(stacks.percent("_start;...;main"), 80) << stacks;
}

}  // namespace
}  // namespace flame::test
