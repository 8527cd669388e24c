// nbench's floating-point emulation, in 16-bit words. Results are cut, not rounded.

#include <array>
#include <cmath>
#include <string_view>

#include "agent/probes/numeric/kernel.h"
#include "agent/probes/numeric/nbench_random.h"

namespace flame::agent::probes::numeric {
namespace {

constexpr int kWords = 4;
constexpr int kBits = 16 * kWords;
constexpr uint16_t kTopBit = 0x8000;
using Mantissa = std::array<uint16_t, kWords>;  // A fraction, highest word first.

struct Number {
  enum Class : uint8_t { kZero, kNormal, kUndefined };
  Class kind = kZero;
  bool negative = false;
  int16_t exponent = 0;
  Mantissa mantissa{};
};

// These four return the bit that falls out.
unsigned shift_left(Mantissa& m, unsigned carry) {
  for (int i = kWords - 1; i >= 0; --i) {
    const unsigned wide = m[i] << 1 | carry;
    m[i] = wide;
    carry = wide >> 16;
  }
  return carry;
}

unsigned shift_right(Mantissa& m, unsigned carry) {
  for (uint16_t& word : m) {
    const unsigned wide = carry << 16 | word;
    word = wide >> 1;
    carry = wide & 1;
  }
  return carry;
}

unsigned add_to(Mantissa& m, const Mantissa& other) {
  unsigned carry = 0;
  for (int i = kWords - 1; i >= 0; --i) {
    const unsigned wide = carry + m[i] + other[i];
    m[i] = wide;
    carry = wide >> 16;
  }
  return carry;
}

unsigned take_from(Mantissa& m, const Mantissa& other) {
  unsigned borrow = 0;
  for (int i = kWords - 1; i >= 0; --i) {
    const unsigned wide = m[i] - borrow - other[i];
    m[i] = wide;
    borrow = wide >> 16 & 1;
  }
  return borrow;
}

Number normalized(bool negative, int exponent, Mantissa m) {
  if (m == Mantissa{}) return {};
  for (; (m[0] & kTopBit) == 0; --exponent) shift_left(m, 0);
  return {Number::kNormal, negative, static_cast<int16_t>(exponent), m};
}

Number add(Number a, Number b) {
  if (a.kind == Number::kZero || b.kind == Number::kUndefined) return b;
  if (b.kind == Number::kZero || a.kind == Number::kUndefined) return a;
  if (a.exponent < b.exponent || (a.exponent == b.exponent && a.mantissa < b.mantissa)) {
    std::swap(a, b);
  }
  for (int i = b.exponent; i < a.exponent; ++i) shift_right(b.mantissa, 0);
  if (a.negative != b.negative) {
    take_from(a.mantissa, b.mantissa);
  } else if (add_to(a.mantissa, b.mantissa) != 0) {
    shift_right(a.mantissa, 1);
    ++a.exponent;
  }
  return normalized(a.negative, a.exponent, a.mantissa);
}

Number subtract(const Number& a, Number b) {
  b.negative = !b.negative;
  return add(a, b);
}

Number multiply(const Number& a, Number b) {
  if (a.kind == Number::kUndefined || b.kind == Number::kUndefined) return {Number::kUndefined};
  Mantissa product{};
  for (int bit = 0; bit < kBits; ++bit) {
    shift_right(product, shift_right(b.mantissa, 0) != 0 ? add_to(product, a.mantissa) : 0);
  }
  return normalized(a.negative != b.negative, a.exponent + b.exponent, product);
}

Number divide(const Number& a, const Number& b) {
  if (a.kind == Number::kUndefined || b.kind != Number::kNormal) return {Number::kUndefined};
  Mantissa quotient{};
  Mantissa rest = a.mantissa;
  unsigned overflow = 0;
  for (int bit = 0; bit < kBits; ++bit) {
    const bool fits = overflow != 0 || rest >= b.mantissa;
    if (fits) take_from(rest, b.mantissa);
    shift_left(quotient, fits ? 1 : 0);
    overflow = shift_left(rest, 0);
  }
  return normalized(a.negative != b.negative, a.exponent - b.exponent + 1, quotient);
}

// Of a magnitude that fits one word.
Number from_integer(int value) {
  return normalized(value < 0, 16, {static_cast<uint16_t>(std::abs(value))});
}

double to_double(const Number& number) {
  if (number.kind != Number::kNormal) return number.kind == Number::kZero ? 0 : NAN;
  double fraction = 0;
  for (int i = kWords - 1; i >= 0; --i) fraction = (fraction + number.mantissa[i]) / 65536;
  return std::ldexp(number.negative ? -fraction : fraction, number.exponent);
}

class FpEmulation : public Kernel {
 public:
  [[gnu::cold]] FpEmulation() {
    NbenchRandom random;
    const auto draw = [&] {
      const int value = random.next() % 50000;
      return from_integer(value == 0 ? 1 : value);
    };
    for (int i = 0; i < kCount; ++i) {
      const Number numerator = draw();
      left_[i] = divide(numerator, draw());
      right_[i] = divide(numerator, draw());
    }
  }

  void prepare() override { results_.fill({}); }

  double run(const Poll& /*poll*/) override {
    for (int i = 0; i < kCount; ++i) {
      switch (operation(i)) {
        case '+':
          results_[i] = add(left_[i], right_[i]);
          break;
        case '-':
          results_[i] = subtract(left_[i], right_[i]);
          break;
        case '*':
          results_[i] = multiply(left_[i], right_[i]);
          break;
        default:
          results_[i] = divide(left_[i], right_[i]);
      }
    }
    return 1;
  }

  // Against the CPU's own arithmetic.
  [[gnu::cold]] Findings verify() const override {
    double wrong = 0;
    for (int i = 0; i < kCount; ++i) {
      const double a = to_double(left_[i]);
      const double b = to_double(right_[i]);
      const char symbol = operation(i);
      const bool is_sum = symbol == '+' || symbol == '-';
      const double sum = symbol == '+' ? a + b : a - b;
      const double product = symbol == '*' ? a * b : a / b;
      const double error = std::abs(to_double(results_[i]) - (is_sum ? sum : product));
      const bool close = error < 1e-14 * (is_sum ? std::abs(a) + std::abs(b) : std::abs(product));
      if (!close) ++wrong;
    }
    return {{"wrong_results", wrong}};
  }

  std::span<std::byte> output() override { return bytes_of(results_.back().mantissa); }

 private:
  static constexpr int kCount = 3000;
  static char operation(int i) { return std::string_view("++++----*****///")[i % 16]; }

  std::array<Number, kCount> left_, right_, results_;
};

}  // namespace

[[gnu::cold]] KernelPtr make_fp_emulation() {
  return std::make_unique<FpEmulation>();
}

}  // namespace flame::agent::probes::numeric
