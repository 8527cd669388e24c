#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <sstream>

#include "host/profiling/diff/writers.h"
#include "host/profiling/model/filter.h"
#include "host/profiling/model/heap_history.h"
#include "tests/host/profiling/views/sketch.h"
#include "tests/support/errors.h"

namespace flame::host::diff {
namespace {

using testing::HasSubstr;
using testing::Not;

struct LiveSite {
  std::string name;
  uint64_t bytes = 0;
  uint64_t sampled_blocks = 0;  // 0 if every block was recorded.
};

model::Profile leaks(const std::vector<LiveSite>& sites) {
  views::Sketch sketch;
  sketch.profile().measures[0] = model::make_measure(model::MeasureKind::kLeaks);
  model::HeapHistory history;
  if (!sites.empty()) history.processes.emplace_back();
  for (const auto& [name, bytes, sampled_blocks] : sites) {
    sketch.add("app", {"main", name, "malloc"}, bytes);
    history.changes.push_back(
        {.bytes = static_cast<int64_t>(bytes),
         .variance = sampled_blocks > 0 ? std::pow(bytes, 2) / sampled_blocks : 0,
         .stack = sketch.measure().stack.back()});
  }
  for (model::Frame& frame : sketch.profile().frames)
    frame.wait_mechanism = sketch.profile().strings[frame.function] == "malloc";
  sketch.profile().heap = std::make_shared<model::HeapHistory>(std::move(history));
  return sketch.profile();
}

class LiveHeapDiff : public testing::Test {
 protected:
  void compare(model::Profile before, model::Profile after) {
    profiles_ = {std::move(before), std::move(after)};
    diff_ = compare_profiles({DiffInput{"old", &profiles_[0], profiles_[0].measures.data()},
                              DiffInput{"new", &profiles_[1], profiles_[1].measures.data()}},
                             /*absolute=*/false);
  }

  Change total_of(std::string_view name) const {
    for (const DiffRow& row : rows_by_function(diff_)) {
      if (row.function.name == name) return total_change(diff_.shown, row);
    }
    throw std::out_of_range(std::string(name));
  }

  template <typename Write, typename Option = DiffTable>
  std::string written(Write write, Option option = {}) const {
    std::ostringstream out;
    write(out, diff_, option);
    return out.str();
  }

  Both<model::Profile> profiles_;
  Diff diff_;
};

TEST_F(LiveHeapDiff, SaysThatItLacksWhatGrowsUntilTheExit) {
  constexpr uint64_t kEndNs = 100'000'000'000;
  model::Profile after = leaks({{"history", 1}});
  const model::StackId stack = after.measures[0].stack[0];
  model::HeapHistory history{.processes = {{.end_ns = kEndNs, .has_exited = true}}};
  history.to_ns = kEndNs;
  for (uint64_t step = 0; step < 1000; ++step)
    history.changes.push_back({.time_ns = kEndNs / 1000 * step, .bytes = 100, .stack = stack});
  history.changes.push_back({.time_ns = kEndNs, .bytes = -100'000, .stack = stack});
  after.heap = std::make_shared<model::HeapHistory>(std::move(history));
  compare(leaks({{"history", 1}}), std::move(after));
  EXPECT_THAT(diff_.warnings, testing::Contains(HasSubstr("(app.c:7) keeps 3.43 MiB more")));
}

TEST_F(LiveHeapDiff, ALeakThatDoublesIsAChangeInEveryForm) {
  compare(leaks({{"leak", 400'000, 100}}), leaks({{"leak", 800'000, 200}}));
  EXPECT_THAT(written(write_diff_table),
              testing::ContainsRegex("400,000 +800,000 +\\+400,000 +changed +leak"));
  EXPECT_THAT(written(write_diff_csv), HasSubstr(R"(400000,800000,400000,"bytes")"));
  EXPECT_THAT(written(write_diff_svg, ""), HasSubstr("leak +400,000"));
  EXPECT_THAT(written(write_diff_html, DiffPage{}), HasSubstr(R"("unit":"bytes")"));
  const auto row = nlohmann::json::parse(written(write_diff_json))["functions"][0];
  EXPECT_EQ(row["status"], "changed");
  EXPECT_EQ(row["within_noise"], false);
  EXPECT_EQ(row["absolute_change"], 400'000);
  EXPECT_EQ(grown_above(diff_, 399'999).size(), 2);
  EXPECT_EQ(grown_above(diff_, 400'000).size(), 0);
}

TEST_F(LiveHeapDiff, NoiseIsThatOfEachFiguresOwnBlocks) {
  compare(
      leaks({{"few", 4'000'000, 4}, {"many", 400'000, 1000}, {"exact", 1'000'000}}),
      leaks(
          {{"few", 6'000'000, 6}, {"many", 600'000, 1500}, {"exact", 1'100'000}, {"stray", 200}}));
  EXPECT_EQ(total_of("few").within_noise, true);
  EXPECT_EQ(total_of("many").within_noise, false);
  EXPECT_EQ(total_of("exact").within_noise, false);
  EXPECT_EQ(total_of("stray").within_noise, true);
  EXPECT_EQ(total_of("main").within_noise, true) << "it includes few";
  EXPECT_EQ(rows_by_function(diff_).back().function.name, "main") << "call sites come first";
}

TEST_F(LiveHeapDiff, EitherSideMayBeEmpty) {
  for (const bool is_fixed : {true, false}) {
    const model::Profile leaky = leaks({{"leak", 400'000, 100}});
    is_fixed ? compare(leaky, leaks({})) : compare(leaks({}), leaky);
    EXPECT_EQ(total_of("leak").status, is_fixed ? Status::kRemoved : Status::kAdded);
    EXPECT_EQ(total_of("leak").within_noise, false);
    EXPECT_THAT(diff_.warnings, testing::IsEmpty());
    const auto row = nlohmann::json::parse(written(write_diff_json))["functions"][0];
    EXPECT_EQ(row["change"], is_fixed ? -100 : 100);
    EXPECT_THAT(written(write_diff_svg, ""), HasSubstr(is_fixed ? "− leak" : "+ leak"));
  }
}

TEST_F(LiveHeapDiff, TwoEmptySidesSaySo) {
  compare(leaks({}), leaks({}));
  for (const std::string& text : {written(write_diff_table), written(write_diff_svg, ""),
                                  written(write_diff_html, DiffPage{})}) {
    EXPECT_THAT(text, HasSubstr("Neither side has any bytes"));
  }
  EXPECT_TRUE(nlohmann::json::parse(written(write_diff_json))["functions"].empty());
}

TEST_F(LiveHeapDiff, AFilterMustMatchOnOneSide) {
  model::Profile unmatched = leaks({});
  unmatched.warnings = {{std::string(model::kUnmatchedCode), "--focus lek leaves no sample"}};
  compare(leaks({{"leak", 100}}), unmatched);
  EXPECT_EQ(total_of("leak").status, Status::kRemoved);
  EXPECT_THAT(test::error_of([&] { compare(unmatched, unmatched); }), HasSubstr("--focus lek"));
}

TEST_F(LiveHeapDiff, AnImportIsComparedInBytesButNotJudged) {
  model::Profile imported = leaks({{"leak", 400'000}});
  imported.heap = nullptr;
  compare(imported, leaks({{"leak", 800'000, 200}}));
  EXPECT_EQ(total_of("leak").change, 400'000);
  EXPECT_EQ(total_of("leak").within_noise, std::nullopt);
  EXPECT_THAT(diff_.warnings, testing::ElementsAre(HasSubstr("weights in old do not tell")));
  EXPECT_THAT(written(write_diff_table), Not(HasSubstr("~")));
}

}  // namespace
}  // namespace flame::host::diff
