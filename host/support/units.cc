#include "host/support/units.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "common/base/strings.h"
#include "host/support/text.h"

namespace flame::host::support {
namespace {

struct UnitInfo {
  std::string_view name;
  uint64_t nanoseconds = 0;
};

// In the order of Unit::Kind.
constexpr UnitInfo kUnits[] = {{"samples"},
                               {"bytes"},
                               {"nanoseconds", 1},
                               {"microseconds", base::kNsPerUs},
                               {"ms", base::kNsPerMs}};
static_assert(std::size(kUnits) == Unit::kOther);

}  // namespace

Unit Unit::named(std::string_view name) {
  Unit unit(static_cast<Kind>(std::ranges::find(kUnits, name, &UnitInfo::name) - kUnits));
  if (unit.kind_ == kOther) unit.other_name_ = name;
  return unit;
}

std::string Unit::name() const {
  return kind_ == kOther ? other_name_ : std::string(kUnits[kind_].name);
}

std::string Unit::singular() const {
  return kind_ == kSamples ? "sample" : name();
}

uint64_t Unit::nanoseconds() const {
  return kind_ == kOther ? 0 : kUnits[kind_].nanoseconds;
}

std::string exact_text(uint64_t amount, const Unit& unit) {
  return grouped(amount) + " " + (amount == 1 ? unit.singular() : unit.name());
}

std::string scaled_text(uint64_t amount, const Unit& unit) {
  if (unit == Unit::kBytes) return size_text(static_cast<double>(amount));
  if (!unit.is_time()) return std::to_string(amount);
  if (unit == Unit::kNanoseconds && amount < base::kNsPerUs) return fmt::format("{} ns", amount);
  const double us = std::floor(static_cast<double>(amount) * unit.nanoseconds() / base::kNsPerUs);
  if (us < 1e3) return fmt::format("{} us", us);
  return us < 1e6 ? fmt::format("{:.1f} ms", us / 1e3) : seconds_text(us / 1e6, 2);
}

std::string grouped(uint64_t number) {
  return fmt::to_string(fmt::group_digits(number));
}

std::string grouped(double number, int decimals) {
  std::string text = fmt::format("{:.{}f}", number, decimals);
  for (size_t end = std::min(text.find('.'), text.size()); end > 3; end -= 3) {
    text.insert(end - 3, 1, ',');
  }
  return text;
}

std::string size_text(double bytes) {
  for (const char* unit : {"B", "KiB", "MiB"}) {
    if (bytes < 1024) return fmt::format("{:.{}g} {}", bytes, bytes < 999 ? 3 : 4, unit);
    bytes /= 1024;
  }
  return fmt::format("{:.{}f} GiB", bytes, bytes < 100 && bytes != std::floor(bytes) ? 2 : 0);
}

std::string duration_text(uint64_t ns) {
  if (ns >= base::kNsPerSecond) return seconds_text(base::to_seconds(ns));
  return fmt::format("{:.3g} ms", static_cast<double>(ns) / base::kNsPerMs);
}

std::string seconds_text(double seconds, int decimals) {
  return fmt::format("{:.{}f} s", seconds, decimals);
}

std::string span_text(double seconds) {
  if (seconds < 9.95) return fmt::format("{:g} s", std::round(seconds * 10) / 10);
  const int64_t whole = std::llround(seconds);
  const auto part = [](int64_t count, const char* unit) {
    return count != 0 ? fmt::format("{} {}", count, unit) : "";
  };
  return joined({part(whole / 3600, "h"), part(whole / 60 % 60, "min"),
                 part(whole < 3600 ? whole % 60 : 0, "s")},
                " ");
}

ScaledRate scaled_rate(double per_second) {
  ScaledRate rate{per_second, "/sec"};
  for (const char* unit : {"K/sec", "M/sec", "G/sec"}) {
    if (rate.value >= 1000) rate = {rate.value / 1000, unit};
  }
  return rate;
}

std::optional<double> parse_scaled(
    std::string_view text, std::initializer_list<std::pair<std::string_view, double>> suffixes) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  for (const auto& [suffix, factor] : suffixes) {
    if (error == std::errc() && base::trimmed({end, text.end()}) == suffix) return number * factor;
  }
  return {};
}

std::optional<uint64_t> parse_time_ns(std::string_view text) {
  constexpr double kMaxNs = 9e18;
  const std::optional<double> exact = parse_scaled(base::trimmed(text), {{"", 1e9},
                                                                         {"ns", 1},
                                                                         {"us", 1e3},
                                                                         {"ms", 1e6},
                                                                         {"s", 1e9},
                                                                         {"m", 60e9},
                                                                         {"min", 60e9},
                                                                         {"h", 3600e9}});
  const double ns = std::round(exact.value_or(-1));
  return ns >= 0 && ns <= kMaxNs ? std::optional(static_cast<uint64_t>(ns)) : std::nullopt;
}

}  // namespace flame::host::support
