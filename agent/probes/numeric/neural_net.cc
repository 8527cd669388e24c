// nbench's neural net: 35-8-8 logistic units learn the ASCII codes of ten glyphs.

#include <array>
#include <cmath>

#include "agent/probes/numeric/kernel.h"
#include "agent/probes/numeric/nbench_random.h"

namespace flame::agent::probes::numeric {
namespace {

constexpr int kInputs = 35;
constexpr int kUnits = 8;
constexpr int kLetters = 10;
constexpr double kRate = 0.09;
constexpr double kMomentum = 0.09;
// What nbench's own glyphs take to converge. These are others, so the count is fixed.
constexpr int kEpochs = 780;

// A to J, in seven rows of five bits.
constexpr uint8_t kGlyphs[kLetters][7] = {
    {4, 10, 17, 17, 31, 17, 17},  {30, 9, 9, 14, 9, 9, 30},     {14, 17, 16, 16, 16, 17, 14},
    {28, 18, 17, 17, 17, 18, 28}, {31, 16, 16, 30, 16, 16, 31}, {31, 16, 16, 28, 16, 16, 16},
    {15, 16, 16, 19, 17, 17, 15}, {17, 17, 17, 31, 17, 17, 17}, {14, 4, 4, 4, 4, 4, 14},
    {7, 2, 2, 2, 2, 18, 12}};

using Units = std::array<double, kUnits>;

template <size_t kWidth>
struct Layer {
  using Input = std::array<double, kWidth>;
  std::array<Input, kUnits> weights{}, changes{};

  void randomize(NbenchRandom& random) {
    changes = {};
    for (Input& unit : weights) {
      for (double& weight : unit) weight = random.below(100000) / 100000.0 - 0.5;
    }
  }

  Units respond(const Input& input) const {
    Units response{};
    for (int unit = 0; unit < kUnits; ++unit) {
      double sum = 0;
      for (size_t i = 0; i < kWidth; ++i) sum += weights[unit][i] * input[i];
      response[unit] = 1 / (1 + std::exp(-sum));
    }
    return response;
  }

  void learn(const Input& input, const Units& errors) {
    for (int unit = 0; unit < kUnits; ++unit) {
      for (size_t i = 0; i < kWidth; ++i) {
        changes[unit][i] = kRate * errors[unit] * input[i] + kMomentum * changes[unit][i];
        weights[unit][i] += changes[unit][i];
      }
    }
  }
};

double target(int letter, int bit) {
  return ('A' + letter) >> bit & 1;
}

class NeuralNet : public Kernel {
 public:
  [[gnu::cold]] NeuralNet() {
    for (int letter = 0; letter < kLetters; ++letter) {
      for (int i = 0; i < kInputs; ++i) {
        inputs_[letter][i] = (kGlyphs[letter][i / 5] >> i % 5 & 1) != 0 ? 0.9 : 0.1;
      }
    }
  }

  void prepare() override {
    NbenchRandom random;
    hidden_.randomize(random);
    last_.randomize(random);
  }

  double run(const Poll& poll) override {
    for (int epoch = 0; epoch < kEpochs; ++epoch) {
      poll();
      for (int letter = 0; letter < kLetters; ++letter) train(letter);
    }
    return 1;
  }

  [[gnu::cold]] Findings verify() const override {
    double worst = 0;
    for (int letter = 0; letter < kLetters; ++letter) {
      const Units answer = last_.respond(hidden_.respond(inputs_[letter]));
      for (int bit = 0; bit < kUnits; ++bit) {
        const double error = std::abs(answer[bit] - target(letter, bit));
        if (std::isnan(error) || error > worst) worst = error;
      }
    }
    return {{"worst_error", worst, 0, 0.1}};
  }

  std::span<std::byte> output() override { return bytes_of(last_.weights); }

 private:
  void train(int letter) {
    const Units middle = hidden_.respond(inputs_[letter]);
    const Units answer = last_.respond(middle);
    Units errors{};
    for (int bit = 0; bit < kUnits; ++bit) errors[bit] = target(letter, bit) - answer[bit];
    Units middle_errors{};
    for (int unit = 0; unit < kUnits; ++unit) {
      double sum = 0;
      for (int bit = 0; bit < kUnits; ++bit) sum += last_.weights[bit][unit] * errors[bit];
      middle_errors[unit] = middle[unit] * (1 - middle[unit]) * sum;
    }
    last_.learn(middle, errors);
    hidden_.learn(inputs_[letter], middle_errors);
  }

  std::array<Layer<kInputs>::Input, kLetters> inputs_{};
  Layer<kInputs> hidden_;
  Layer<kUnits> last_;
};

}  // namespace

[[gnu::cold]] KernelPtr make_neural_net() {
  return std::make_unique<NeuralNet>();
}

}  // namespace flame::agent::probes::numeric
