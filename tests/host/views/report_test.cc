#include "host/views/report.h"

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <sstream>

#include "tests/host/views/sketch.h"

namespace flame {
namespace {

class Report : public testing::Test {
 protected:
  void add_samples() {
    sketch_.add("app", {"main", "walk", "visit", "walk"}, 50);
    sketch_.add("app", {"main", "read", "read_[k]"}, 25);
    sketch_.add("other", {"[truncated]", "walk"}, 15);
    sketch_.add("app", {"main", "read"}, 10);
    Profile& profile = sketch_.profile();
    profile.origin = {"board-7", "Test board", "riscv64", "6.12.0", "app", {}, 2'500'000'000};
    profile.lost = 3;
    profile.warnings = {{"lost-samples", "3 were lost"}};
  }

  std::string table(const ReportOptions& options = {}) {
    std::ostringstream out;
    write_report_table(out, sketch_.profile(), sketch_.measure(), options);
    return out.str();
  }

  std::string json_text() {
    std::ostringstream out;
    write_report_json(out, sketch_.profile(), sketch_.measure());
    return out.str();
  }

  Sketch sketch_;
};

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
  sketch_.profile().modules = {{"/bin/app", "ab12", "mismatched", {"a"}, {"b: build id cd34"}}};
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
  Profile& profile = sketch_.profile();
  profile.origin.hostname = profile.modules[0].path = profile.measures[0].unit = name;
  for (const std::string& text : {table(), table({.modules = true}), json_text()}) {
    EXPECT_EQ(text.find('\x1b'), std::string::npos) << text;
    EXPECT_EQ(text.find("\xc2\x9b"), std::string::npos) << text;
  }
  EXPECT_NE(table().find("处理"), std::string::npos);
  EXPECT_EQ(nlohmann::json::parse(json_text())["functions"][0]["name"], name);
}

TEST_F(Report, AnEmptyProfileGivesAMessage) {
  EXPECT_EQ(table(),
            "Profile\ncpu-clock at 99 Hz · 0 samples · 0 lost\n\nNo samples were recorded.\n");
  EXPECT_EQ(nlohmann::json::parse(json_text())["functions"], nlohmann::json::array());
}

}  // namespace
}  // namespace flame
