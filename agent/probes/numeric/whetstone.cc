// An independent implementation of Whetstone (netlib C 1.2) in double precision.

#include <cmath>

#include "agent/probes/numeric/kernel.h"

namespace flame::agent::probes::numeric {
namespace {

// The optimizer must compute the value, and may assume nothing of it afterwards.
void pin(int& value) {
  asm volatile("" : "+r"(value));
}

// The same for all of memory, so that no repetition can be merged with the next.
void pin_memory(const void* object) {
  asm volatile("" : : "r"(object) : "memory");
}

struct State {
  double t = 0.499975, t1 = 0.50025, t2 = 2;
  double e[5] = {};  // From 1.
  int j = 0, k = 0, l = 0;
};

// Two figures from each module.
struct Pair {
  double first, second;
};

// Returns the fourth sum, which the two modules that mix scale differently.
inline double mix_three(double* e, double t) {
  e[1] = (e[1] + e[2] + e[3] - e[4]) * t;
  e[2] = (e[1] + e[2] - e[3] + e[4]) * t;
  e[3] = (e[1] - e[2] + e[3] + e[4]) * t;
  return -e[1] + e[2] + e[3] + e[4];
}

[[gnu::noinline]] void mix_six_times(State& s, double* e) {
  for (s.j = 0; s.j < 6; ++s.j) e[4] = mix_three(e, s.t) / s.t2;
}

[[gnu::noinline]] void combine(const State& s, double x, double y, double* z) {
  const double u = s.t * (x + y);
  const double v = s.t * (u + y);
  *z = (u + v) / s.t2;
}

[[gnu::noinline]] void rotate(State& s) {
  s.e[s.j] = s.e[s.k];
  s.e[s.k] = s.e[s.l];
  s.e[s.l] = s.e[s.j];
}

Pair array_elements(State& s, int count) {
  s.e[1] = 1;
  s.e[2] = s.e[3] = s.e[4] = -1;
  for (int i = 0; i < count; ++i) s.e[4] = mix_three(s.e, s.t) * s.t;
  return {s.e[1], s.e[4]};
}

Pair array_parameter(State& s, int count) {
  for (int i = 0; i < count; ++i) mix_six_times(s, s.e);
  return {s.e[1], s.e[4]};
}

// J ends as it began, so the share of repetitions that leave it set is the proof of work.
Pair conditionals(State& /*state*/, int count) {
  int j = 1;
  int ones = 0;
  for (int i = 0; i < count; ++i) {
    j = j == 1 ? 2 : 3;
    pin(j);
    j = j > 2 ? 0 : 1;
    pin(j);
    j = j < 1 ? 1 : 0;
    pin(j);
    ones += j;
  }
  return {static_cast<double>(j), static_cast<double>(ones) / count};
}

Pair integers(State& s, int count) {
  int j = 1;
  int k = 2;
  int l = 3;
  for (int i = 0; i < count; ++i) {
    pin(j);
    pin(k);
    pin(l);
    j = j * (k - j) * (l - k);
    k = l * k - (l - j) * k;
    l = (l - k) * (k + j);
    s.e[l - 1] = j + k + l;
    s.e[k - 1] = j * k * l;
  }
  return {s.e[1], s.e[2]};
}

Pair trigonometry(State& s, int count) {
  double x = 0.5;
  double y = 0.5;
  const auto step = [&](double angle) {
    return s.t * std::atan(s.t2 * std::sin(angle) * std::cos(angle) /
                           (std::cos(x + y) + std::cos(x - y) - 1));
  };
  for (int i = 0; i < count; ++i) {
    x = step(x);
    y = step(y);
  }
  return {x, y};
}

Pair calls(State& s, int count) {
  double xyz[3] = {1, 1, 1};
  for (int i = 0; i < count; ++i) {
    pin_memory(xyz);
    combine(s, xyz[0], xyz[1], &xyz[2]);
  }
  return {xyz[2], 0};
}

Pair references(State& s, int count) {
  s.e[1] = s.j = 1;
  s.e[2] = s.k = 2;
  s.e[3] = s.l = 3;
  for (int i = 0; i < count; ++i) {
    pin_memory(&s);
    rotate(s);
  }
  return {s.e[1], s.e[2]};
}

Pair functions(State& s, int count) {
  double x = 0.75;
  for (int i = 0; i < count; ++i) x = std::sqrt(std::exp(std::log(x) / s.t1));
  return {x, 0};
}

struct Module {
  Pair (*run)(State&, int count);
  int weight;
  const char* first_name;
  const char* second_name;  // Null if there is one figure.
  Pair after_short, after_full;
};

// clang-format off
constexpr Module kModules[] = {
    {array_elements, 12, "module_2_e1", "module_2_e4",
     {-0.06834219862995, -1.123979070046}, {-0.1319001902686, -0.4817261291726}},
    {array_parameter, 14, "module_3_e1", "module_3_e4",
     {-0.05533645259179, -1.103098056926}, {0.02210323678346, -0.08729008077686}},
    {conditionals, 345, "module_4_j", "module_4_mean_j", {1, 0.5}, {1, 0.5}},
    {integers, 210, "module_6_e1", "module_6_e2", {6, 6}, {6, 6}},
    {trigonometry, 32, "module_7_x", "module_7_y",
     {0.4904073161590, 0.4903924979561}, {0.09117603722430, 0.09117373889983}},
    {calls, 899, "module_8_z", nullptr, {0.999937500625, 0}, {0.999937500625, 0}},
    {references, 616, "module_9_e1", "module_9_e2", {3, 2}, {3, 2}},
    {functions, 93, "module_11_x", nullptr, {0.8346655195191, 0}, {0.9999999999998, 0}},
};
// clang-format on

class Whetstone : public Kernel {
 public:
  explicit Whetstone(WhetstoneLoop loop) : loop_(loop) {}

  void prepare() override {
    state_ = {};
    for (Pair& result : results_) result = {};
  }

  double run(const Poll& poll) override {
    const int loop = static_cast<int>(loop_);
    for (size_t i = 0; i < std::size(kModules); ++i) {
      poll();
      results_[i] = kModules[i].run(state_, kModules[i].weight * loop);
    }
    return 0.1 * loop;  // Millions of Whetstone instructions.
  }

  [[gnu::cold]] Findings verify() const override {
    Findings findings;
    const auto add = [&](const char* name, double value, double expected) {
      if (name != nullptr) findings.push_back({name, value, expected, 1e-9 * std::abs(expected)});
    };
    for (size_t i = 0; i < std::size(kModules); ++i) {
      const Module& part = kModules[i];
      const Pair& expected = loop_ == WhetstoneLoop::kFull ? part.after_full : part.after_short;
      add(part.first_name, results_[i].first, expected.first);
      add(part.second_name, results_[i].second, expected.second);
    }
    return findings;
  }

  std::span<std::byte> output() override { return bytes_of(results_); }

 private:
  WhetstoneLoop loop_;
  alignas(128) State state_;  // No two threads share a cache line.
  Pair results_[std::size(kModules)] = {};
};

}  // namespace

[[gnu::cold]] KernelPtr make_whetstone(WhetstoneLoop loop) {
  return std::make_unique<Whetstone>(loop);
}

}  // namespace flame::agent::probes::numeric
