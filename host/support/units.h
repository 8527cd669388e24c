#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/nanoseconds.h"

// Converts and prints counts, durations, sizes and rates.
namespace flame::host::support {

// What a weight counts. An imported profile may name any unit, and gets that name back on export.
class Unit {
 public:
  enum Kind : uint8_t { kSamples, kBytes, kNanoseconds, kMicroseconds, kMilliseconds, kOther };

  Unit(Kind kind = kSamples) : kind_(kind) {}
  static Unit named(std::string_view name);

  std::string name() const;  // Untrusted text.
  std::string singular() const;
  uint64_t nanoseconds() const;  // 0 unless it is a unit of time.
  bool is_time() const { return nanoseconds() > 0; }

  bool operator==(const Unit&) const = default;

 private:
  Kind kind_;
  std::string other_name_;
};

// "1 sample", "1,234 bytes"
std::string exact_text(uint64_t amount, const Unit& unit);
// "1.25 s", "32 KiB", or the bare number where the unit has no multiples.
std::string scaled_text(uint64_t amount, const Unit& unit);

// "1,234,567"
std::string grouped(uint64_t number);
std::string grouped(double number, int decimals);
// "512 B", "32 KiB", "1.25 MiB"
std::string size_text(double bytes);
// The length of a recording: "250 ms", "10.0 s".
std::string duration_text(uint64_t ns);
// For times that are read side by side: "0.3 s", "125.0 s".
std::string seconds_text(double seconds, int decimals = 1);
// The length of a long run: "45 s", "2 min 5 s", "3 h 20 min".
std::string span_text(double seconds);

// As perf stat scales it: 1500 a second is 1.5 "K/sec".
struct ScaledRate {
  double value = 0;
  std::string_view unit;
};
ScaledRate scaled_rate(double per_second);

// A number and one of the suffixes, as that number times the suffix's factor.
std::optional<double> parse_scaled(
    std::string_view text, std::initializer_list<std::pair<std::string_view, double>> suffixes);

// "1.5", "500ms", "2 min". A number without a unit is seconds.
std::optional<uint64_t> parse_time_ns(std::string_view text);

// A board's clock can say anything, and the formatting of dates fails past the year 9999.
constexpr bool is_printable_date(int64_t unix_s) {
  return unix_s >= 0 && unix_s <= 253'402'300'799;
}

}  // namespace flame::host::support
