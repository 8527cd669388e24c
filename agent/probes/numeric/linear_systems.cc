// Independent implementations of Linpack (netlib C, unrolled) and of nbench's LU decomposition.

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "agent/probes/numeric/kernel.h"
#include "agent/probes/numeric/nbench_random.h"

namespace flame::agent::probes::numeric {
namespace {

// Ax = b. A solver overwrites its copies, `a_` and `x_`.
class LinearSystem : public Kernel {
 public:
  void prepare() override {
    a_ = given_a_;
    x_ = given_b_;
  }

  // Rounding differs between CPUs, so the residual is held to a bound.
  [[gnu::cold]] Findings verify() const override {
    double residual = 0;
    double largest_a = 0;
    double largest_x = 0;
    for (int row = 0; row < n_; ++row) {
      double sum = -given_b_[row];
      for (int column = 0; column < n_; ++column) {
        const double element = given_a_[row * row_step_ + column * column_step_];
        sum += element * x_[column];
        largest_a = std::max(largest_a, std::abs(element));
      }
      if (std::isnan(sum) || std::abs(sum) > residual) residual = std::abs(sum);
      largest_x = std::max(largest_x, std::abs(x_[row]));
    }
    // In two steps, or a huge wrong x would overflow the divisor and pass.
    return {{"normalized_residual", residual / largest_x / (n_ * largest_a * DBL_EPSILON), 0, 10}};
  }

  std::span<std::byte> output() override { return std::as_writable_bytes(std::span(x_)); }

 protected:
  LinearSystem(int order, int row_step, int column_step)
      : n_(order),
        row_step_(row_step),
        column_step_(column_step),
        given_a_(static_cast<size_t>(order) * std::max(row_step, column_step)),
        given_b_(order),
        pivots_(order) {}

  int n_, row_step_, column_step_;
  std::vector<double> given_a_, given_b_, a_, x_;
  std::vector<int> pivots_;
};

void add_scaled(int count, double factor, const double* from, double* to) {
  if (factor == 0) return;
  int i = 0;
  for (; i < count % 4; ++i) to[i] += factor * from[i];
  for (; i < count; i += 4) {
    to[i] += factor * from[i];
    to[i + 1] += factor * from[i + 1];
    to[i + 2] += factor * from[i + 2];
    to[i + 3] += factor * from[i + 3];
  }
}

void scale(int count, double factor, double* values) {
  int i = 0;
  for (; i < count % 5; ++i) values[i] *= factor;
  for (; i < count; i += 5) {
    values[i] *= factor;
    values[i + 1] *= factor;
    values[i + 2] *= factor;
    values[i + 3] *= factor;
    values[i + 4] *= factor;
  }
}

class Linpack : public LinearSystem {
 public:
  [[gnu::cold]] Linpack(int order, int leading_dimension)
      : LinearSystem(order, 1, leading_dimension) {
    int seed = 1325;
    for (int j = 0; j < n_; ++j) {
      for (int i = 0; i < n_; ++i) {
        seed = 3125 * seed % 65536;
        given_b_[i] += given_a_[j * column_step_ + i] = (seed - 32768) / 16384.0;
      }
    }
  }

  double run(const Poll& /*poll*/) override {
    for (int k = 0; k < n_ - 1; ++k) {
      choose_pivot(k);
      for (int j = k + 1; j < n_; ++j) eliminate(k, column(j));
    }
    for (int k = 0; k < n_ - 1; ++k) eliminate(k, x_.data());
    for (int k = n_ - 1; k >= 0; --k) {
      x_[k] /= column(k)[k];
      add_scaled(k, -x_[k], column(k), x_.data());
    }
    const double n = n_;
    return (2 * n * n * n / 3 + 2 * n * n) / 1000;  // Thousands of operations.
  }

 private:
  double* column(int j) { return &a_[static_cast<size_t>(j) * column_step_]; }

  void choose_pivot(int k) {
    double* values = column(k);
    int pivot = k;
    double largest = std::abs(values[k]);
    for (int i = k + 1; i < n_; ++i) {
      if (std::abs(values[i]) <= largest) continue;
      largest = std::abs(values[i]);
      pivot = i;
    }
    pivots_[k] = pivot;
    std::swap(values[k], values[pivot]);
    scale(n_ - k - 1, -1 / values[k], values + k + 1);
  }

  void eliminate(int k, double* target) {
    if (pivots_[k] != k) std::swap(target[k], target[pivots_[k]]);
    add_scaled(n_ - k - 1, target[k], column(k) + k + 1, target + k + 1);
  }
};

// Crout's method, with pivots weighed by their rows' largest elements.
class LuDecomposition : public LinearSystem {
 public:
  [[gnu::cold]] LuDecomposition() : LinearSystem(kOrder, kOrder, 1) {
    NbenchRandom random;
    for (int i = 0; i < kOrder; ++i) {
      given_b_[i] = 1 + random.below(100);
      given_a_[i * kOrder + i] = 1 + random.below(1000);
    }
    for (int i = 0; i < 8 * kOrder; ++i) {
      const size_t to = random.below(kOrder);
      const size_t from = random.below(kOrder);
      if (to == from) continue;
      const double sign = to < from ? 1 : -1;
      add_scaled(kOrder, sign, &given_a_[from * kOrder], &given_a_[to * kOrder]);
      given_b_[to] += sign * given_b_[from];
    }
  }

  double run(const Poll& /*poll*/) override {
    for (int i = 0; i < kOrder; ++i) {
      double largest = 0;
      for (int j = 0; j < kOrder; ++j) largest = std::max(largest, std::abs(at(i, j)));
      weights_[i] = 1 / largest;
    }
    for (int j = 0; j < kOrder; ++j) factor_column(j);
    substitute();
    return 1;
  }

 private:
  static constexpr int kOrder = 101;

  double& at(int row, int column) { return a_[row * kOrder + column]; }

  void factor_column(int j) {
    int pivot = j;
    double best = 0;
    for (int i = 0; i < kOrder; ++i) {
      double sum = at(i, j);
      for (int k = 0; k < std::min(i, j); ++k) sum -= at(i, k) * at(k, j);
      at(i, j) = sum;
      if (i < j || weights_[i] * std::abs(sum) <= best) continue;
      best = weights_[i] * std::abs(sum);
      pivot = i;
    }
    pivots_[j] = pivot;
    if (pivot != j) {
      std::swap_ranges(&at(j, 0), &at(j, 0) + kOrder, &at(pivot, 0));
      std::swap(weights_[j], weights_[pivot]);
    }
    const double inverse = 1 / at(j, j);
    for (int i = j + 1; i < kOrder; ++i) at(i, j) *= inverse;
  }

  void substitute() {
    for (int i = 0; i < kOrder; ++i) {
      std::swap(x_[i], x_[pivots_[i]]);
      double sum = x_[i];
      for (int j = 0; j < i; ++j) sum -= at(i, j) * x_[j];
      x_[i] = sum;
    }
    for (int i = kOrder - 1; i >= 0; --i) {
      double sum = x_[i];
      for (int j = i + 1; j < kOrder; ++j) sum -= at(i, j) * x_[j];
      x_[i] = sum / at(i, i);
    }
  }

  double weights_[kOrder] = {};
};

}  // namespace

[[gnu::cold]] KernelPtr make_linpack(int order, int leading_dimension) {
  return std::make_unique<Linpack>(order, leading_dimension);
}
[[gnu::cold]] KernelPtr make_lu_decomposition() {
  return std::make_unique<LuDecomposition>();
}

}  // namespace flame::agent::probes::numeric
