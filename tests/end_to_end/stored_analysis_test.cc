// What `connect` leaves in a recording, read once its files are gone.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "host/profiling/import/flame/analysis_keeper.h"
#include "host/profiling/import/flame/recording_analyzer.h"
#include "tests/end_to_end/stand_alone.h"

namespace flame::test {
namespace {

using testing::HasSubstr;
using testing::Not;

// Equal rows come in the order in which their frames were first named, which storing changes.
void forget_order(nlohmann::json& report) {
  const auto sort = [](nlohmann::json& rows) {
    for (nlohmann::json& row : rows) {
      if (row.is_object()) row.erase("index");
    }
    std::sort(rows.begin(), rows.end());
  };
  for (nlohmann::json& function : report.at("call_graph")) {
    sort(function.at("callers"));
    sort(function.at("callees"));
  }
  for (const char* table : {"call_graph", "functions", "modules"}) sort(report.at(table));
}

class StoredAnalysis : public StandAlone {
 protected:
  std::string samples_only(const std::string& input) const {
    const std::string bytes = file(input);
    return bytes.substr(0, packets_of(bytes, wire::PacketKind::kAnalysis).at(0).begin);
  }
};

TEST_F(StoredAnalysis, FollowsARecordingThatIsRenamedMeanwhile) {
  const std::string script =
      "until [ -s run.flame ]; do sleep 0.1; done; sleep 0.5; mv run.flame moved.flame";
  flamehost({"connect", "local", "-o", "run.flame", "--", "sh", "-c", script});
  EXPECT_FALSE(packets_of(file("moved.flame"), wire::PacketKind::kAnalysis).empty());
  EXPECT_THAT(file("run.html"), HasSubstr("<html"));
}

class StoredAnalysisOf : public StoredAnalysis, public testing::WithParamInterface<Arguments> {};

INSTANTIATE_TEST_SUITE_P(Each, StoredAnalysisOf,
                         testing::Values(Arguments{}, Arguments{"--off-cpu", "--view", "wall"},
                                         Arguments{"--unwind", "board"},
                                         Arguments{"--unwind", "both"},
                                         Arguments{"--call-graph", "fp"}));

TEST_P(StoredAnalysisOf, GivesWhatTheFilesGaveWhenTheyAreGone) {
  Arguments flags = GetParam();
  const Arguments view(std::ranges::find(flags, "--view"), flags.end());
  flags.insert(flags.end(), {"-s", "build"});
  connect(flags);
  const auto report = [&](Arguments arguments) {
    arguments.insert(arguments.end(), {"--json", "--callers"});
    arguments.insert(arguments.end(), view.begin(), view.end());
    arguments.insert(arguments.begin(), "report");
    nlohmann::json json = nlohmann::json::parse(flamehost(arguments).out);
    for (nlohmann::json& module : json.at("modules")) {
      module = {module.at("path"), module.at("build_id"), module.at("status")};
    }
    forget_order(json);
    return json;
  };
  write_file(user.home() / "samples.flame", samples_only("run.flame"));
  const std::string lines = exported("samples.flame", {"-s", "build", "-f", "perf-script"});
  const nlohmann::json with_files = report({"samples.flame", "-s", "build"});
  ASSERT_THAT(lines, HasSubstr("inlined_inner"));

  leave_only_recordings();
  EXPECT_EQ(exported("run.flame", {"-f", "perf-script"}), lines);
  EXPECT_EQ(report({"run.flame"}), with_files);
  EXPECT_THAT(exported("samples.flame"), Not(HasSubstr("run_round")));
}

TEST_F(StoredAnalysis, IsReadFromAPipeAndThroughGzip) {
  connect({"-s", "build"});
  leave_only_recordings();
  const std::string whole = exported("run.flame");
  EXPECT_GT(FoldedStacks(whole).percent(kFunctions), 80) << whole;
  EXPECT_EQ(flamehost({"export", "-"}, {.input = file("run.flame")}).out, whole);
  shell("gzip run.flame");
  EXPECT_EQ(exported("run.flame.gz"), whole);
}

TEST_F(StoredAnalysis, IsImprovedByBetterSymbolsAndNotSpoiledByWorse) {
  shell("mkdir plugin; cp build/libplugin.so plugin");
  connect({"-s", "plugin"});
  shell(
      "mkdir better worse; objcopy --only-keep-debug build/app better/app.debug; mv libplugin.so "
      "worse; rm -r "
      "plugin");
  leave_only_recordings();
  const FoldedStacks before = folded("run.flame");
  EXPECT_EQ(before.percent(kFunctions), 0) << before;
  ASSERT_GT(before.percent("plugin_*;...;spin"), 0) << before;

  const FoldedStacks after = folded("run.flame", {"-s", "better", "-s", "worse"});
  EXPECT_GT(after.percent(kFunctions), 80) << after;
  EXPECT_GT(after.percent(kInlined), 0) << after;
  EXPECT_EQ(after.with("plugin_*;...;spin").total(), before.with("plugin_*;...;spin").total());
  EXPECT_EQ(after.with(kTruncated).total(), before.with(kTruncated).total());
}

TEST_F(StoredAnalysis, HasItsTruncatedStacksUnwoundOnceTheirCodeIsGiven) {
  record_on_board({});
  const std::string best = exported("run.flame", {"-s", "build"});
  shell("mv libplugin.so plugin.stripped; mv build/app app.full; rm app");
  // As if the link had been lost before the program itself was fetched.
  host::flame_file::AnalysisAppendix appendix;
  host::flame_file::RecordingAnalyzer analyzer("run.flame", {.symbols = {user.home() / "build"}});
  analyzer.keep_with(appendix);
  analyzer.feed(file("run.flame"));
  analyzer.finish();
  write_file(user.home() / "run.flame", file("run.flame") + appendix.packets());

  const FoldedStacks before = folded("run.flame");
  EXPECT_GT(before.percent(kTruncated), 80) << before;
  EXPECT_EQ(exported("run.flame", {"-s", "app.full", "-s", "plugin.stripped"}), best);
  // Without the library, its samples would now be truncated sooner than they were.
  EXPECT_EQ(folded("run.flame", {"-s", "app.full"}).with("plugin_entry;plugin_filter").total(),
            before.with("plugin_entry;plugin_filter").total());
}

TEST_F(StoredAnalysis, ThatWasCutShortAnywhereCostsNoSample) {
  connect({"-s", "build"});
  const std::string whole = file("run.flame");
  const std::string expected = exported("run.flame");
  const size_t start = samples_only("run.flame").size();
  for (const size_t size : {start + 1, start + 16, (start + whole.size()) / 2, whole.size() - 1}) {
    write_file(user.home() / "cut.flame", whole.substr(0, size));
    const RunResult result = flamehost({"export", "cut.flame", "-s", "build"});
    EXPECT_EQ(result.out, expected) << size - start;
    EXPECT_THAT(result.err, Not(testing::ContainsRegex("damaged|breaks off"))) << size - start;
  }
}

TEST_F(StoredAnalysis, GivesLinesToAnnotateButNoSourceToAPageUnasked) {
  connect({"-s", "build"});
  const std::string source = "inlined_outer(";
  const auto page = [&](Arguments more) {
    more.insert(more.begin(), {"flame", "run.flame", "--source", "-o", "source.html"});
    return flamehost(more).err;
  };
  EXPECT_THAT(page({"-s", "build"}), Not(HasSubstr("or the recording names it")));
  for (const bool has_stripped_copy : {true, false}) {
    if (!has_stripped_copy) leave_only_recordings();
    const RunResult result = flamehost({"annotate", "run.flame", "call_inlined"});
    EXPECT_THAT(result.out, HasSubstr(source));
    EXPECT_THAT(result.err, HasSubstr("give the binary with -s"));
    // Whoever made the recording chose these paths.
    EXPECT_THAT(page({}), HasSubstr("or the recording names it"));
  }
}

}  // namespace
}  // namespace flame::test
