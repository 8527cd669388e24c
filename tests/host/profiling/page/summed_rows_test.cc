#include "host/profiling/page/summed_rows.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>
#include <set>
#include <tuple>

#include "tests/host/profiling/views/sketch.h"

namespace flame::host::page {
namespace {

constexpr uint64_t kSecondNs = base::kNsPerSecond;
constexpr size_t kMostRows = 8'000;

// Half an hour of 50 samples a second, out of order, in 40 stacks of 2 threads on 2 CPUs.
class SummedRowsTest : public testing::Test {
 protected:
  SummedRowsTest() {
    for (const uint32_t tid : {1, 2}) sketch_.builder().thread({1, tid});
    for (int i = 0; i < 40; ++i) usual_.push_back(stack_of("serve", i));
    for (uint64_t i = 0; i < uint64_t{1800} * 50; ++i) {
      measure().add({i / 50 * kSecondNs + random_() % kSecondNs, below(2), below(2),
                     usual_[below(40)], 1 + below(2)});
    }
  }

  uint32_t below(uint32_t end) { return random_() % end; }
  model::Measure& measure() { return sketch_.profile().measures[0]; }

  model::StackId stack_of(std::string_view caller, uint64_t leaf) {
    model::ProfileBuilder& builder = sketch_.builder();
    return builder.stack(builder.stack(model::kEmptyStack, sketch_.frame(caller, 0)),
                         sketch_.frame("leaf", leaf));
  }

  // The load stays as it was, and no one stack has much of it.
  void replace_seconds(uint64_t first, uint64_t end, std::string_view caller) {
    for (size_t row = first * 50; row < end * 50; ++row) {
      measure().stack[row] = stack_of(caller, row % 50);
    }
  }

  std::optional<SummedRows> try_sum(size_t most_rows) {
    return sum_rows(sketch_.profile(), measure(), most_rows);
  }
  SummedRows sum() { return try_sum(kMostRows).value_or(SummedRows{}); }

  bool is_usual(model::StackId stack) const { return std::ranges::count(usual_, stack) > 0; }

 private:
  views::Sketch sketch_;
  std::mt19937_64 random_{1};
  std::vector<model::StackId> usual_;
};

auto weights_by_key(const model::Measure& measure) {
  std::map<std::tuple<model::ThreadId, uint32_t, model::StackId>, uint64_t> weights;
  for (size_t row = 0; row < measure.size(); ++row) {
    weights[{measure.thread[row], measure.cpu[row], measure.stack[row]}] += measure.weight[row];
  }
  return weights;
}

size_t kept_rows_in(const SummedRows& summed, uint64_t second) {
  size_t count = 0;
  for (size_t row = 0; row < summed.rows.size(); ++row) {
    count += summed.group[row] == SummedRows::kNotSummed &&
             summed.rows.time_ns[row] / kSecondNs == second;
  }
  return count;
}

TEST_F(SummedRowsTest, LeavesFewRowsAndUntimedOnesAlone) {
  EXPECT_FALSE(try_sum(measure().size()));
  std::ranges::fill(measure().time_ns, 0);
  EXPECT_FALSE(try_sum(kMostRows));
}

TEST_F(SummedRowsTest, KeepsEveryTotalInFewRows) {
  replace_seconds(700, 701, "spike");
  const SummedRows summed = sum();
  EXPECT_LE(summed.rows.size(), kMostRows);
  EXPECT_LE(summed.slices.size(), kMostRows * 3 / 2);
  EXPECT_EQ(weights_by_key(summed.rows), weights_by_key(measure()));
}

TEST_F(SummedRowsTest, SlicesHoldExactlyTheSamplesOfTheirTimes) {
  replace_seconds(701, 702, "spike");
  replace_seconds(903, 1001, "backup");
  for (const size_t most_rows : {kMostRows, size_t{1'000}}) {
    const SummedRows summed = try_sum(most_rows).value_or(SummedRows{});
    ASSERT_FALSE(summed.slices.empty());
    std::map<uint32_t, model::ThreadId> threads;
    std::map<uint32_t, uint64_t> of_rows;
    for (size_t row = 0; row < summed.rows.size(); ++row) {
      if (summed.group[row] == SummedRows::kNotSummed) continue;
      threads[summed.group[row]] = summed.rows.thread[row];
      of_rows[summed.group[row]] += summed.rows.weight[row];
    }
    std::map<uint32_t, uint64_t> of_slices;
    for (const SummedRows::Slice& slice : summed.slices) {
      uint64_t weight = 0;
      const size_t end = (slice.last_ns / kSecondNs + 1) * 50;
      for (size_t at = slice.first_ns / kSecondNs * 50; at < end; ++at) {
        const model::Measure::Row row = measure().row_at(at);
        const bool is_within = row.time_ns >= slice.first_ns && row.time_ns <= slice.last_ns;
        if (is_within && row.thread == threads[slice.group]) weight += row.weight;
      }
      ASSERT_EQ(slice.weight, weight) << slice.first_ns;
      ASSERT_LT(slice.last_ns - slice.first_ns, summed.slice_ns);
      of_slices[slice.group] += slice.weight;
    }
    EXPECT_EQ(of_slices, of_rows);
  }
}

TEST_F(SummedRowsTest, FindsNothingUnusualInSteadyWork) {
  const SummedRows summed = sum();
  EXPECT_GT(summed.step_ns, kSecondNs);
  EXPECT_EQ(summed.kept_seconds, 0);
}

TEST_F(SummedRowsTest, KeepsASecondOfMoreOfTheSame) {
  for (size_t i = 0; i < 150; ++i) {
    model::Measure::Row row = measure().row_at(i);
    row.time_ns = 700 * kSecondNs + i;
    measure().add(row);
  }
  EXPECT_EQ(kept_rows_in(sum(), 700), 200);
}

TEST_F(SummedRowsTest, KeepsASpikeThoughALongJobHasMoreRowsThanCanBeKept) {
  replace_seconds(100, 230, "backup");
  replace_seconds(700, 701, "spike");
  EXPECT_EQ(kept_rows_in(sum(), 700), 50);
}

TEST_F(SummedRowsTest, SumsALongJobApartFromTheTimeAroundIt) {
  replace_seconds(103, 237, "backup");
  const SummedRows summed = sum();
  std::set<uint32_t> of_job;
  for (size_t row = 0; row < summed.rows.size(); ++row) {
    if (!is_usual(summed.rows.stack[row])) of_job.insert(summed.group[row]);
  }
  ASSERT_GT(of_job.size(), 1);
  for (const SummedRows::Slice& slice : summed.slices) {
    const uint64_t second = slice.first_ns / kSecondNs;
    ASSERT_EQ(of_job.contains(slice.group), second >= 103 && second < 237) << second;
  }
}

TEST_F(SummedRowsTest, SumsAJobThatFillsItsHourApartFromTheOtherHours) {
  replace_seconds(1500, 1800, "backup");
  for (uint64_t& time_ns : measure().time_ns) {
    // The job has the second hour to itself, and a last sample makes the steps many hours long.
    if (time_ns >= 1500 * kSecondNs) time_ns += 3600 * kSecondNs;
  }
  measure().time_ns[0] = 1'000'000 * kSecondNs;
  const SummedRows summed = try_sum(100).value_or(SummedRows{});
  ASSERT_GT(summed.step_ns, 7200 * kSecondNs);
  std::map<uint32_t, std::set<bool>> kinds;
  for (size_t row = 0; row < summed.rows.size(); ++row) {
    kinds[summed.group[row]].insert(is_usual(summed.rows.stack[row]));
  }
  for (const auto& [group, its_kinds] : kinds) EXPECT_EQ(its_kinds.size(), 1) << group;
}

TEST_F(SummedRowsTest, TakesAnyTime) {
  measure().time_ns[0] = std::numeric_limits<uint64_t>::max();
  const SummedRows summed = sum();
  ASSERT_FALSE(summed.slices.empty());
  EXPECT_EQ(summed.slices.back().last_ns, measure().time_ns[0]);
}

}  // namespace
}  // namespace flame::host::page
