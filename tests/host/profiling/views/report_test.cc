#include "host/profiling/views/report.h"

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <sstream>

#include "common/base/error.h"
#include "tests/host/profiling/views/sketch.h"

namespace flame::host::views {
namespace {

class Report : public testing::Test {
 protected:
  void add_samples() {
    sketch_.add("app", {"main", "walk", "visit", "walk"}, 50);
    sketch_.add("app", {"main", "read", "read_[k]"}, 25);
    sketch_.add("other", {"[truncated]", "walk"}, 15);
    sketch_.add("app", {"main", "read"}, 10);
    model::Profile& profile = sketch_.profile();
    profile.origin = {"board-7", "Test board", "riscv64", "6.12.0", "app", {}, 2'500'000'000};
    profile.lost = 3;
    profile.warnings = {{"lost-samples", "3 were lost"}};
  }

  std::string table(const ReportOptions& options = {}) {
    std::ostringstream out;
    write_report_table(out, sketch_.profile(), sketch_.measure(), options);
    return out.str();
  }

  std::string json_text(const ReportOptions& options = {}) {
    std::ostringstream out;
    write_report_json(out, sketch_.profile(), sketch_.measure(), options);
    return out.str();
  }

  std::string body(const ReportOptions& options = {}) {
    const std::string text = table(options);
    return text.substr(text.find("\n\n") + 1);
  }

  static ReportOptions sorted(const std::string& keys) {
    return {.groups = parse_group_keys({keys})};
  }

  Sketch sketch_;
};

TEST_F(Report, AFunctionThatRunsAndWaitsIsOneFunction) {
  model::Profile& profile = sketch_.profile();
  profile.measures[0] = model::make_measure(model::MeasureKind::kWall);
  sketch_.add("app", {"step", "step", "compute"}, 1'000'000);
  sketch_.add("app", {}, 2'000'000);
  model::StackId& stack = profile.measures[0].stack.back();
  for (const std::string_view name : {"step", "step", "sleep"}) {
    const model::FrameId running = sketch_.frame(name, 0);
    model::Frame frame = profile.frames[running];
    frame.state = model::ThreadState::kSleeping;
    frame.wait_mechanism = name == "sleep";
    stack = sketch_.builder().stack(stack, sketch_.builder().frame(frame));
  }

  EXPECT_NE(body().find("step (67% sleeping)"), std::string::npos) << body();
  EXPECT_NE(body().find("sleep (sleeping)"), std::string::npos) << body();
  const auto report = nlohmann::json::parse(json_text({.callers = true}));
  ASSERT_EQ(report.at("functions").size(), 3);
  const auto& step = report.at("functions").at(0);
  EXPECT_EQ(step.at("self"), 2'000'000);
  EXPECT_EQ(step.at("total"), 3'000'000);
  EXPECT_EQ(step.at("state"), "sleeping");
  EXPECT_EQ(step.at("states"), nlohmann::json({{"running", 1'000'000}, {"sleeping", 2'000'000}}));
  EXPECT_EQ(report.at("call_graph").at(0).at("callees").size(), 3);
}

TEST_F(Report, ListsHottestFirstCountingRecursionOnceAndTheKernelApart) {
  add_samples();
  EXPECT_EQ(table(), R"(app on board-7 (Test board · riscv64 · Linux 6.12.0)
cpu-clock at 99 Hz · 2.5 s · 100 samples · 85.0% complete stacks · 3 lost

   self    total  samples  function  module
 65.00%   65.00%       65  walk      app
 25.00%   25.00%       25  read [k]  [kernel]
 10.00%   35.00%       10  read      app
  0.00%   85.00%        0  main      app
  0.00%   50.00%        0  visit     app
)");
}

TEST_F(Report, TheTitleLeavesOutAHostNameThatWasNeverSet) {
  add_samples();
  EXPECT_TRUE(table().starts_with("app on board-7 (")) << table();
  sketch_.profile().origin.hostname = "(none)";
  EXPECT_TRUE(table().starts_with("app (Test board")) << table();
}

TEST_F(Report, SaysHowManyRowsItLeftOut) {
  add_samples();
  EXPECT_TRUE(table({.max_rows = 1}).ends_with("walk      app\n... and 4 more\n"));
  EXPECT_EQ(table({.max_rows = 5}), table());
}

TEST_F(Report, ShortensALongTemplateInTheTableAlone) {
  const std::string name = "std::sort<" + std::string(200, 'T') + ">";
  sketch_.add("app", {name}, 1);
  EXPECT_TRUE(table().ends_with("  std::sort<…>  app\n"));
  EXPECT_EQ(nlohmann::json::parse(json_text())["functions"][0]["name"], name);
}

TEST_F(Report, ListsEachBinaryWithTheFilesUsedAndRejected) {
  sketch_.profile().modules = {
      {"/bin/app", "ab12", model::SymbolStatus::kMismatched, {"a"}, {"b: build id cd34"}}};
  EXPECT_TRUE(table({.modules = true}).ends_with(R"(
/bin/app
  status    mismatched
  build id  ab12
  used      a
  rejected  b: build id cd34
)"));
}

TEST_F(Report, JsonHasWeightsSharesAndWarnings) {
  add_samples();
  const auto report = nlohmann::json::parse(json_text());
  EXPECT_EQ(report["event"], "cpu-clock");
  EXPECT_EQ(report["samples"], 100);
  EXPECT_EQ(report["lost"], 3);
  EXPECT_EQ(report["complete_stacks"], 0.85);
  EXPECT_EQ(report["origin"]["arch"], "riscv64");
  EXPECT_EQ(report["warnings"][0]["code"], "lost-samples");
  EXPECT_EQ(report["modules"][0]["build_id"], "ab12");
  EXPECT_EQ(report["functions"].size(), 5U);
  EXPECT_EQ(report["functions"][1]["kernel"], true);
  EXPECT_EQ(report["functions"][2], R"({"name": "read", "self": 10, "total": 35, "kernel": false,
      "self_percent": 10.0, "total_percent": 35.0, "module": "/usr/bin/app"})"_json);
}

TEST_F(Report, NoNameReachesTheTerminalAsAControl) {
  const std::string name = "\x1b[2J\xc2\x9b处理";
  sketch_.add("app", {name}, 1);
  model::Profile& profile = sketch_.profile();
  profile.origin.hostname = profile.modules[0].path = name;
  profile.measures[0].unit = support::Unit::named(name);
  for (const std::string& text : {table(), table({.modules = true}), table({.callers = true}),
                                  table(sorted("dso,symbol,srcline")), json_text()}) {
    EXPECT_EQ(text.find('\x1b'), std::string::npos) << text;
    EXPECT_EQ(text.find("\xc2\x9b"), std::string::npos) << text;
  }
  EXPECT_NE(table().find("处理"), std::string::npos);
  EXPECT_EQ(nlohmann::json::parse(json_text())["functions"][0]["name"], name);
}

TEST_F(Report, CallGraphCountsASampleOnceOnEachArcOfACycle) {
  add_samples();
  sketch_.add("app", {"main", "walk", "visit", "walk", "visit"}, 100);
  EXPECT_EQ(body({.callers = true, .function = "walk"}), R"(
Call graph, in samples: each function has its callers above and callees below

index    total  self  children  function
------------------------------------------------------------------------
         7.50%    15         0      [truncated]
        75.00%    50       100      visit <recursive> [3]
        75.00%    50       100      main [1]
[2]     82.50%    65       100  walk <recursive> [2] in app
        75.00%   100        50      visit <recursive> [3]
)");
}

TEST_F(Report, CallGraphMergesThreadsAndIsInJsonOnlyWhenAskedFor) {
  sketch_.add("one", {"start", "work"}, 3);
  sketch_.add("two", {"start", "work", "leaf"}, 4);
  EXPECT_FALSE(nlohmann::json::parse(json_text()).contains("call_graph"));
  const auto graph = nlohmann::json::parse(json_text({.callers = true}))["call_graph"];
  ASSERT_EQ(graph.size(), 3U);
  EXPECT_EQ(graph[0]["callers"], R"([{"index": null, "name": "<spontaneous>", "self": 0,
      "children": 7, "total": 7}])"_json);
  EXPECT_EQ(graph[1], R"({"index": 2, "name": "work", "self": 3, "children": 4, "total": 7,
      "module": "/usr/bin/app", "kernel": false, "recursive": false,
      "callers": [{"index": 1, "name": "start", "self": 3, "children": 4, "total": 7}],
      "callees": [{"index": 3, "name": "leaf", "self": 4, "children": 0, "total": 4}]})"_json);
}

TEST_F(Report, AFunctionIsFoundByItsShortNameAndAnUnknownOneIsRefused) {
  sketch_.add("app", {"codec::Window<int>::slide(int)"}, 1);
  EXPECT_NE(body({.callers = true, .function = "slide"}).find("[1]"), std::string::npos);
  EXPECT_THROW(table({.callers = true, .function = "slid"}), base::Error);
}

TEST_F(Report, GroupsBySeveralKeysInPerfsWordsOrPlainOnes) {
  add_samples();
  EXPECT_EQ(body(sorted("comm,dso")), R"(
   self    total  samples  name   module
 60.00%   85.00%       60  app    app
 25.00%   25.00%       25  app    [kernel]
 15.00%   15.00%       15  other  app
)");
  EXPECT_EQ(body(sorted("process, module")), body(sorted("pid,dso")));
  EXPECT_EQ(nlohmann::json::parse(json_text(sorted("thread")))["groups"][1],
            R"({"tid": 1, "comm": "app", "self": 25, "total": 25, "self_percent": 25.0,
                "total_percent": 25.0})"_json);
  EXPECT_THROW(sorted("dso,colour"), base::UsageError);
}

TEST_F(Report, GroupsByLineAndSaysWhereThereIsNone) {
  sketch_.add("app", {"main", "work"}, 6);
  sketch_.add("app", {"main", "bare"}, 3);
  sketch_.add("app", {}, 1);
  sketch_.profile().frames.back().line = 0;
  EXPECT_EQ(body(sorted("srcline")), R"(
   self    total  samples  line
 60.00%   90.00%        6  src/app.c:7
 30.00%   30.00%        3  [no line] bare
 10.00%   10.00%        1  [no stack]
)");
}

TEST_F(Report, WritesTimeAndBytesInUnitsThatSuitTheirSize) {
  sketch_.add("app", {"large"}, 3 << 20);
  sketch_.add("app", {"small"}, 512);
  sketch_.profile().measures[0].unit = support::Unit::kMicroseconds;
  EXPECT_EQ(body(), R"(
   self    total    time  function  module
 99.98%   99.98%  3.15 s  large     app
  0.02%    0.02%  512 us  small     app
)");
  sketch_.profile().measures[0].unit = support::Unit::kBytes;
  EXPECT_NE(body({.callers = true}).find("3 MiB"), std::string::npos);
}

TEST_F(Report, AnEmptyProfileGivesAMessage) {
  EXPECT_EQ(table(),
            "Profile\ncpu-clock at 99 Hz · 0 samples · 0 lost\n\nNo samples were recorded.\n");
  EXPECT_EQ(nlohmann::json::parse(json_text())["functions"], nlohmann::json::array());
}

}  // namespace
}  // namespace flame::host::views
