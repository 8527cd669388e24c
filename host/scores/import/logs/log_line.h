#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace flame::host::scores::logs {

using Text = std::optional<std::string_view>;
using Words = std::vector<std::string_view>;

// Most programs print no exponents, so there one is a spreadsheet's rounding.
enum class Notation : uint8_t { kWhole, kDecimal, kScientific };

// A line as the program printed it: no colours, timestamp or quoting, and single spaces.
// Labels are lower case. They match whole words in any case and spacing, and their ':' matches '='.
class Line {
 public:
  Line(std::string text, size_t number, const std::string& source, bool unterminated);

  const std::string& text() const { return text_; }
  size_t number() const { return number_; }
  std::string place() const;
  // The text stops in this line, which may therefore have lost its end.
  bool unterminated() const { return unterminated_; }

  Text after(std::string_view label) const;   // What follows the label, wherever that is.
  Text starts(std::string_view label) const;  // The same, for a label that opens the line.
  Text before(std::string_view label) const;
  Text after_any(std::initializer_list<std::string_view> labels) const;

  // The number that opens `part`, or 0 for "inf" and "nan". Throws Error for anything else.
  double value(std::string_view part, Notation notation = Notation::kDecimal) const;
  uint32_t threads(std::string_view part) const;
  // The words of `part`, of which there must be `count`: more mean digits in groups.
  Words columns(std::string_view part, size_t count) const;
  [[noreturn]] void refuse(const std::string& why) const;

 private:
  size_t match_at(size_t start, std::string_view label) const;
  std::pair<size_t, size_t> find(std::string_view label) const;

  std::string text_;
  std::string lower_;
  size_t number_;
  const std::string* source_;
  bool unterminated_;
};

using Lines = std::vector<Line>;

// Without the blank ones. `source` must outlive them.
Lines read_lines(std::string_view text, const std::string& source);

std::string_view first_word(std::string_view text);
bool starts_with_digit(std::string_view text);

}  // namespace flame::host::scores::logs
