#pragma once

// Binary arithmetic coding. Both directions have the same methods, which take a value and return
// it; the decoder ignores the one that it is given. So one template describes a format for both.

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

namespace flame::wire {

// How often a question was answered with yes lately.
struct Chance {
  static constexpr int kBits = 16;
  static constexpr int kRateShift = 5;

  void learn_yes() { of_yes += (UINT16_MAX >> kRateShift) - (unsigned{of_yes} >> kRateShift); }
  void learn_no() { of_yes -= unsigned{of_yes} >> kRateShift; }

  uint16_t of_yes = 1 << (kBits - 1);
};

// The interval has 56 bits, and is widened by three bytes whenever it has less than 32 left.
inline constexpr int kRangeBytes = 7;
inline constexpr int kRangeStepBytes = 3;
inline constexpr int kRangeStepBits = 8 * kRangeStepBytes;
inline constexpr int kLeastRangeBits = 8 * kRangeBytes - kRangeStepBits;
inline constexpr uint64_t kWholeRange = uint64_t{1} << 8 * kRangeBytes;

// What a RangeEncoder has written. A string's own appending is slow where size is optimized.
struct CodedBytes {
  std::string take() { return buffer.substr(0, std::exchange(size, 0)); }

  std::string buffer;
  size_t size = 0;
};

class RangeEncoder {
 public:
  static constexpr bool kDecodes = false;

  // `out` must be empty.
  explicit RangeEncoder(CodedBytes& out) : out_(&out) {}

  [[gnu::always_inline]] bool flag(Chance& chance, bool value) {
    const uint64_t of_yes = (range_ >> Chance::kBits) * chance.of_yes;
    if (value) {
      range_ = of_yes;
      chance.learn_yes();
    } else {
      low_ += of_yes;
      range_ -= of_yes;
      chance.learn_no();
    }
    widen();
    return value;
  }

  // One of `count` values that are all as likely, of which there are at most 1 << kRangeStepBits.
  [[gnu::always_inline]] uint32_t one_of(uint32_t count, uint32_t value) {
    range_ /= count;
    low_ += range_ * value;
    widen();
    return value;
  }

  void finish() { write_top(*out_, low_ + (uint64_t{1} << kLeastRangeBits) - 1); }

 private:
  [[gnu::always_inline]] void widen() {
    if (range_ >> kLeastRangeBits != 0) [[likely]]
      return;
    low_ = write_top(*out_, low_);
    range_ <<= kRangeStepBits;
  }

  // Static, so that a caller's copy of the coder can stay in registers.
  [[gnu::noinline]] static uint64_t write_top(CodedBytes& out, uint64_t low) {
    if (out.size + kRangeStepBytes > out.buffer.size()) return grow_and_write_top(out, low);
    auto* const end = reinterpret_cast<uint8_t*>(out.buffer.data()) + out.size;
    out.size += kRangeStepBytes;
    bool carries = low >= kWholeRange;
    for (uint8_t* byte = end; carries;) carries = ++*--byte == 0;
#pragma GCC unroll 4
    for (int byte = 0; byte < kRangeStepBytes; ++byte) {
      end[byte] = low >> 8 * (kRangeBytes - 1 - byte);
    }
    return (low << kRangeStepBits) % kWholeRange;
  }

  // Apart, so that the other need not save registers.
  [[gnu::noinline]] static uint64_t grow_and_write_top(CodedBytes& out, uint64_t low) {
    out.buffer.resize(2 * out.size + 256);
    return write_top(out, low);
  }

  CodedBytes* out_;
  uint64_t low_ = 0;
  uint64_t range_ = kWholeRange;
};

// Any bytes decode to something. Past their end it reads zeros.
class RangeDecoder {
 public:
  static constexpr bool kDecodes = true;

  explicit RangeDecoder(std::string_view in) : in_(in) { read(kRangeBytes); }

  [[gnu::always_inline]] bool flag(Chance& chance, bool /*value*/) {
    const uint64_t of_yes = (range_ >> Chance::kBits) * chance.of_yes;
    const bool value = offset_ < of_yes;
    if (value) {
      range_ = of_yes;
      chance.learn_yes();
    } else {
      offset_ -= of_yes;
      range_ -= of_yes;
      chance.learn_no();
    }
    widen();
    return value;
  }

  [[gnu::always_inline]] uint32_t one_of(uint32_t count, uint32_t /*value*/) {
    range_ /= count;
    const uint64_t value = std::min<uint64_t>(offset_ / range_, count - 1);
    offset_ -= range_ * value;
    widen();
    return value;
  }

  // Whether it has read just what an encoder wrote that finished here, or more.
  bool is_at_end() const { return position_ == end(); }
  bool overran() const { return position_ > end(); }

 private:
  size_t end() const { return in_.size() + kRangeBytes - kRangeStepBytes; }

  [[gnu::always_inline]] void read(int bytes) {
    for (; bytes > 0; --bytes, ++position_) {
      offset_ = offset_ << 8 | (position_ < in_.size() ? static_cast<uint8_t>(in_[position_]) : 0);
    }
  }

  [[gnu::always_inline]] void widen() {
    if (range_ >> kLeastRangeBits != 0) [[likely]]
      return;
    read(kRangeStepBytes);
    range_ <<= kRangeStepBits;
  }

  std::string_view in_;
  size_t position_ = 0;
  uint64_t offset_ = 0;
  uint64_t range_ = kWholeRange;
};

// The low `count` bits of `value`, which are as good as random.
template <typename Coder>
[[gnu::always_inline]] inline uint64_t code_bits(Coder& coder, int count, uint64_t value) {
  uint64_t bits = 0;
  for (int done = 0; done < count; done += kRangeStepBits) {
    const uint32_t values = uint32_t{1} << std::min(count - done, kRangeStepBits);
    bits |= uint64_t{coder.one_of(values, (value >> done) & (values - 1))} << done;
  }
  return bits;
}

// Codes numbers by learning how many bits they have.
class NumberModel {
 public:
  template <typename Coder>
  [[gnu::noinline]] uint64_t code(Coder& shared_coder, uint64_t value) {
    Coder coder = shared_coder;  // A copy stays in registers.
    // The widest class is of all 64 bits, and every other leaves out the leading one.
    const unsigned wanted = std::min<unsigned>(std::bit_width(value), kWidest);
    unsigned node = 1;
#pragma GCC unroll 8
    for (unsigned bit = kClasses / 2; bit != 0; bit /= 2) {
      node = 2 * node + coder.flag(tree_[node], (wanted & bit) != 0);
    }
    const int width = static_cast<int>(node - kClasses);
    const uint64_t leading = width == kWidest ? 0 : uint64_t{1} << width >> 1;
    value = leading | code_bits(coder, width == kWidest ? 64 : width - 1, value);
    shared_coder = coder;
    return value;
  }

  // As its distance from `guess`, on either side.
  template <typename Coder>
  uint64_t code_near(Coder& coder, uint64_t guess, uint64_t value) {
    const uint64_t distance = value - guess;
    const uint64_t folded = code(coder, distance << 1 ^ -(distance >> 63));
    return guess + (folded >> 1 ^ -(folded & 1));
  }

 private:
  static constexpr unsigned kClasses = 32;
  static constexpr int kWidest = kClasses - 1;

  std::array<Chance, kClasses> tree_;
};

// For a number that is usually as expected.
class GuessedNumberModel {
 public:
  template <typename Coder>
  [[gnu::always_inline]] uint64_t code(Coder& coder, uint64_t guess, uint64_t value) {
    return coder.flag(is_right_, value == guess) ? guess : miss_.code_near(coder, guess, value);
  }

 private:
  Chance is_right_;
  NumberModel miss_;
};

}  // namespace flame::wire
