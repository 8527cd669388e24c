// nbench's Fourier: the coefficients of (x + 1)^x over 0..2.

#include <array>
#include <cmath>
#include <numbers>

#include "agent/probes/numeric/kernel.h"

namespace flame::agent::probes::numeric {
namespace {

constexpr int kHarmonics = 100;
constexpr int kSteps = 200;
constexpr double kWidth = 2.0 / kSteps;

enum class Wave : uint8_t { kNone, kCosine, kSine };

double integrand(double x, double frequency, Wave wave) {
  const double value = std::pow(x + 1, x);
  if (wave == Wave::kNone) return value;
  return value * (wave == Wave::kCosine ? std::cos(frequency * x) : std::sin(frequency * x));
}

// The workload leaves out the last inner point.
double integrate(int harmonic, Wave wave) {
  const double frequency = harmonic * std::numbers::pi;
  double sum = (integrand(0, frequency, wave) + integrand(2, frequency, wave)) / 2;
  for (int i = 1; i < kSteps - 1; ++i) sum += integrand(i * kWidth, frequency, wave);
  return sum * kWidth;
}

class Fourier : public Kernel {
 public:
  void prepare() override { terms_ = {}; }

  double run(const Poll& /*poll*/) override {
    terms_[0].cosine = integrate(0, Wave::kNone) / 2;
    for (int k = 1; k < kHarmonics; ++k) {
      terms_[k] = {integrate(k, Wave::kCosine), integrate(k, Wave::kSine)};
    }
    return 2 * kHarmonics - 1;
  }

  // Every term again by another road: logarithms for the power, and rotation for the waves.
  [[gnu::cold]] Findings verify() const override {
    Terms expected{};
    for (int i = 0; i <= kSteps; ++i) {
      if (i == kSteps - 1) continue;
      const double x = i * kWidth;
      const Term turn{std::cos(std::numbers::pi * x), std::sin(std::numbers::pi * x)};
      Term part{std::exp(x * std::log(x + 1)) * (i % kSteps == 0 ? kWidth / 2 : kWidth), 0};
      for (Term& term : expected) {
        term = {term.cosine + part.cosine, term.sine + part.sine};
        part = {part.cosine * turn.cosine - part.sine * turn.sine,
                part.sine * turn.cosine + part.cosine * turn.sine};
      }
    }
    expected[0].cosine /= 2;
    double error = 0;
    for (int k = 0; k < kHarmonics; ++k) {
      error += std::abs(terms_[k].cosine - expected[k].cosine) +
               std::abs(terms_[k].sine - expected[k].sine);
    }
    return {{"total_error", error, 0, 1e-9},
            {"cosine_0", terms_[0].cosine, 2.84, 0.005},
            {"cosine_2", terms_[2].cosine, 0.274, 0.0005},
            {"sine_1", terms_[1].sine, -1.88, 0.005}};
  }

  std::span<std::byte> output() override { return bytes_of(terms_); }

 private:
  struct Term {
    double cosine, sine;
  };
  using Terms = std::array<Term, kHarmonics>;
  Terms terms_{};
};

}  // namespace

[[gnu::cold]] KernelPtr make_fourier() {
  return std::make_unique<Fourier>();
}

}  // namespace flame::agent::probes::numeric
