#include "host/profiling/model/span_filter.h"

#include <gmock/gmock.h>

#include "host/profiling/diff/slow_spans.h"
#include "tests/host/profiling/views/sketch.h"
#include "tests/support/errors.h"

namespace flame::host::model {
namespace {

using testing::HasSubstr;

constexpr uint64_t kMs = 1'000'000;

// Thread 0 has frames from 10 to 20, 30 to 40 and 50 to 80 ms. Thread 1 is the same one renamed.
class SpanFilter : public testing::Test {
 protected:
  SpanFilter() {
    for (const auto& [tid, name] : {std::pair(1U, "app"), {1U, "renamed"}, {2U, "other"}}) {
      builder.thread({1, tid, builder.string(name), builder.string("app")});
    }
    mark("frame", 10, 20);
    mark("frame", 30, 40);
    mark("frame", 50, 80);
    mark("draw", 52, 54);
    mark("frame", 60, 62);
  }

  void mark(const char* name, uint64_t from_ms, uint64_t to_ms) {
    profile.spans.push_back({from_ms * kMs, (to_ms - from_ms) * kMs, 0, builder.string(name)});
  }

  StackId stack(std::initializer_list<const char*> names) {
    StackId id = kEmptyStack;
    for (const char* name : names) id = builder.stack(id, sketch.frame(name, 0));
    return id;
  }

  void sample(uint64_t ms, StackId id, ThreadId thread = 0, uint64_t weight = 1) {
    profile.measures[0].add({ms * kMs, thread, 0, id, weight});
  }

  Profile filtered(const FilterFlags& flags) const {
    Profile copy = profile;
    Filter(flags).apply(copy, "run.flame");
    check_valid(copy);
    return copy;
  }

  views::Sketch sketch;
  ProfileBuilder& builder = sketch.builder();
  Profile& profile = sketch.profile();
};

TEST_F(SpanFilter, KeepsTheSamplesOfTheSpansOwnThreadOnce) {
  const StackId work = stack({"work"});
  sample(9, work, 0, 1);
  sample(10, work, 0, 2);
  sample(20, work, 0, 4);
  sample(35, work, 2, 8);
  sample(61, work, 1, 16);
  EXPECT_EQ(total_weight(filtered({.span = "frame"}).measures[0]), 2 + 16);
  const Profile slow = filtered({.span = "frame", .slower_than = "10ms"});
  EXPECT_EQ(total_weight(slow.measures[0]), 16);
  EXPECT_EQ(slow.spans.size(), 3);
  EXPECT_EQ(filtered({.time = "15ms,35ms"}).spans.size(), 2);
  EXPECT_EQ(filtered({.tids = {"2"}}).spans.size(), 0);
  EXPECT_EQ(filtered({.focus = "nothing"}).spans.size(), 5);
}

TEST_F(SpanFilter, CutsAWaitIntoTheSpansThatItMeets) {
  profile.measures.push_back(make_measure(MeasureKind::kOffCpu));
  profile.measures[1].add({15 * kMs, 0, 0, stack({"wait"}), 40'000});
  profile.scheduling.waits = {{15 * kMs, 40 * kMs}, {80 * kMs, kMs}};
  const Profile kept = filtered({.span = "frame"});
  EXPECT_THAT(kept.measures[1].weight, testing::ElementsAre(5000, 10'000, 5000));
  EXPECT_EQ(kept.scheduling.waits.size(), 1);
}

TEST_F(SpanFilter, GivesRunningTimeOnlyToSamplesFromInside) {
  const StackId outside = stack({"outside"});
  const StackId inside = stack({"inside"});
  sample(45, outside);
  sample(70, inside);
  profile.measures.push_back(make_measure(MeasureKind::kWall));
  profile.measures[1].add({40 * kMs, 0, 0, outside, 20'000});
  profile.measures[1].add({60 * kMs, 0, 0, inside, 20'000});
  const Measure wall = filtered({.span = "frame"}).measures[1];
  EXPECT_EQ(total_weight(wall), 30'000);
  EXPECT_THAT(wall.stack, testing::Each(inside));
}

TEST_F(SpanFilter, SaysWhatThereIs) {
  sample(15, stack({"work"}));
  EXPECT_THAT(test::error_of([&] { filtered({.span = "Frame"}); }),
              HasSubstr("the spans are 'frame' (4), 'draw' (1)"));
  EXPECT_THAT(filtered({.span = "frame", .slower_than = "1s"}).warnings.at(1).text,
              HasSubstr("from 10.0 ms to 30.0 ms"));
  EXPECT_THAT(test::error_of<base::UsageError>([&] { filtered({.slower_than = "1s"}); }),
              HasSubstr("--span NAME"));
  profile.spans.clear();
  EXPECT_THAT(test::error_of([&] { filtered({.span = "frame"}); }), HasSubstr("flame_span.h"));
}

class SlowSpans : public SpanFilter {
 protected:
  std::vector<diff::DiffRow> compare(const char* slower_than = "10ms") {
    profile.measures[0].frequency_hz = 1000;
    sides = diff::split_by_spans(profile, {.span = "frame", .slower_than = slower_than}, "run");
    const auto input = [](const diff::Side& side) {
      return diff::DiffInput{side.name, &side.profile, side.profile.measures.data(), side.spans};
    };
    result = diff::compare_profiles({input(sides[0]), input(sides[1])}, false);
    return diff::rows_by_function(result);
  }

  diff::Both<diff::Side> sides;
  diff::Diff result;
};

TEST_F(SlowSpans, PutTheExtraFunctionAboveItsCallersAndHelpers) {
  for (const uint64_t ms : {15, 35}) sample(ms, stack({"main", "draw", "copy"}), 0, 10);
  sample(53, stack({"main", "draw", "copy"}), 0, 12);
  sample(70, stack({"main", "sweep", "walk", "copy"}), 0, 18);
  const std::vector<diff::DiffRow> rows = compare();
  EXPECT_EQ(rows.at(0).function.name, "sweep");
  EXPECT_EQ(rows.back().function.name, "draw");
  EXPECT_THAT(diff::total_change(result.shown, rows.back()),
              testing::FieldsAre(10, 12, 2, diff::Status::kChanged, true));
  EXPECT_EQ(sides[0].name, "the other 2 of 'frame' (10.0 ms on average)");
}

TEST_F(SlowSpans, NeedNoSampleInTheRestButSpansOnBothSides) {
  sample(70, stack({"main", "sweep"}), 0, 30);
  const std::vector<diff::DiffRow> rows = compare();
  EXPECT_EQ(rows.at(0).function.name, "sweep");
  EXPECT_EQ(diff::change_of(result.shown, rows.at(0).total).change, 30);
  EXPECT_THAT(test::error_of([&] { compare("1s"); }), HasSubstr("is slower than 1s; its 3 spans"));
  EXPECT_THAT(test::error_of([&] { compare("1ms"); }), HasSubstr("is as fast as 1ms"));
}

}  // namespace
}  // namespace flame::host::model
