// nbench's assignment: the cheapest pairing of 101 rows with 101 columns.

#include <algorithm>
#include <array>
#include <climits>

#include "agent/probes/numeric/kernel.h"
#include "agent/probes/numeric/nbench_random.h"

namespace flame::agent::probes::numeric {
namespace {

constexpr int kOrder = 101;
constexpr int kFree = -1;
constexpr int kMostAdjustments = 1000;  // So that a faulty CPU fails rather than hangs.

class Assignment : public Kernel {
 public:
  [[gnu::cold]] Assignment() {
    NbenchRandom random;
    for (auto& row : given_) {
      for (long& cost : row) cost = random.below(5000000);
    }
  }

  void prepare() override {
    costs_ = given_;
    column_of_.fill(kFree);
  }

  double run(const Poll& /*poll*/) override {
    subtract_minima();
    for (adjustments_ = 0; !assign() && adjustments_ < kMostAdjustments; ++adjustments_) adjust();
    return 1;
  }

  // By duality: if the costs fell only by an amount for each row and each column, and none is
  // negative, then a pairing on zeros is the cheapest.
  [[gnu::cold]] Findings verify() const override {
    const auto fall = [&](int i, int j) { return given_[i][j] - costs_[i][j]; };
    double flaws = 0;
    for (int i = 0; i < kOrder; ++i) {
      if (std::ranges::count(column_of_, i) != 1) ++flaws;
      for (int j = 0; j < kOrder; ++j) {
        if (costs_[i][j] < 0 || (column_of_[i] == j && costs_[i][j] != 0)) ++flaws;
        if (fall(i, j) - fall(i, 0) != fall(0, j) - fall(0, 0)) ++flaws;
      }
    }
    return {{"flaws_in_proof", flaws},
            {"first_column", static_cast<double>(column_of_[0]), 56},
            {"adjustments", static_cast<double>(adjustments_), 98}};
  }

  std::span<std::byte> output() override { return bytes_of(column_of_); }

 private:
  void subtract_minima() {
    for (auto& row : costs_) {
      const long least = std::ranges::min(row);
      for (long& cost : row) cost -= least;
    }
    for (int j = 0; j < kOrder; ++j) {
      long least = LONG_MAX;
      for (const auto& row : costs_) least = std::min(least, row[j]);
      for (auto& row : costs_) row[j] -= least;
    }
  }

  // Pairs a free row, or column, with its first free zero: if `lone`, only where it has no other.
  // Every line is scanned on every pass, since those scans are the memory work being measured.
  template <bool kByRow>
  int pair_lines(bool lone) {
    auto& own = kByRow ? column_of_ : row_of_;
    auto& other = kByRow ? row_of_ : column_of_;
    int paired = 0;
    for (int line = 0; line < kOrder; ++line) {
      int zeros = 0;
      int first = 0;
      for (int k = 0; k < kOrder; ++k) {
        if ((kByRow ? costs_[line][k] : costs_[k][line]) != 0 || other[k] != kFree) continue;
        if (zeros++ == 0) first = k;
      }
      if (zeros == 0 || (lone && zeros > 1) || own[line] != kFree) continue;
      own[line] = first;
      other[first] = line;
      ++paired;
    }
    return paired;
  }

  bool assign() {
    column_of_.fill(kFree);
    row_of_.fill(kFree);
    for (int paired = 1; paired != 0;) {
      paired = pair_lines<true>(true);
      paired += pair_lines<false>(true);
    }
    pair_lines<true>(false);
    return std::ranges::count(column_of_, kFree) == 0;
  }

  using Marks = std::array<bool, kOrder>;

  // Lines through the other rows and these columns cover every zero.
  void cover_zeros(Marks& open_rows, Marks& covered_columns) const {
    for (int i = 0; i < kOrder; ++i) open_rows[i] = column_of_[i] == kFree;
    for (bool grew = true; grew;) {
      for (int i = 0; i < kOrder; ++i) {
        if (!open_rows[i]) continue;
        for (int j = 0; j < kOrder; ++j) {
          if (costs_[i][j] == 0) covered_columns[j] = true;
        }
      }
      grew = false;
      for (int j = 0; j < kOrder; ++j) {
        if (!covered_columns[j] || row_of_[j] == kFree || open_rows[row_of_[j]]) continue;
        grew = open_rows[row_of_[j]] = true;
      }
    }
  }

  void adjust() {
    Marks open_rows{};
    Marks covered_columns{};
    cover_zeros(open_rows, covered_columns);
    long least = INT_MAX / 2;
    for (int i = 0; i < kOrder; ++i) {
      for (int j = 0; open_rows[i] && j < kOrder; ++j) {
        if (!covered_columns[j]) least = std::min(least, costs_[i][j]);
      }
    }
    for (int i = 0; i < kOrder; ++i) {
      for (int j = 0; j < kOrder; ++j) {
        if (open_rows[i] != covered_columns[j]) costs_[i][j] += open_rows[i] ? -least : least;
      }
    }
  }

  std::array<std::array<long, kOrder>, kOrder> given_{}, costs_{};
  std::array<int, kOrder> column_of_{}, row_of_{};
  int adjustments_ = 0;
};

}  // namespace

[[gnu::cold]] KernelPtr make_assignment() {
  return std::make_unique<Assignment>();
}

}  // namespace flame::agent::probes::numeric
