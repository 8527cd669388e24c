#include "host/scores/import/logs/log_line.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "common/base/error.h"
#include "common/base/strings.h"
#include "host/support/text.h"

namespace flame::host::scores::logs {
namespace {

constexpr size_t kLongestLine = 8192;    // No program prints more; the rest is not looked at.
constexpr size_t kMaxLines = 2'000'000;  // Not blank. A run prints some dozens.
constexpr std::string_view kRemedy = "give the program's output as it was printed";

bool is_letter(char c) {
  return c >= 'a' && c <= 'z';
}

// The length of the terminal escape sequence that opens `text`.
size_t escape_length(std::string_view text) {
  if (text.starts_with("\x1b]")) {  // A window title, as prompts set it.
    return std::min(text.find_first_of("\a\x1b", 2), text.size());
  }
  const char lowest_final = text.starts_with("\x1b[") ? '@' : '0';
  size_t end = text.starts_with("\x1b[") ? 2 : 1;
  while (end < text.size() && text[end] < lowest_final) ++end;
  return std::min(end + 1, text.size());
}

// The length of the blank, or of what a web page has for one, that opens `text`.
size_t blank_length(std::string_view text) {
  if (static_cast<unsigned char>(text.front()) <= ' ') return 1;
  for (const std::string_view blank :
       {"\u00a0", "\u2007", "\u2009", "\u202f", "\u3000", "\u200b", "\ufeff", "&nbsp;"}) {
    if (text.front() == blank.front() && text.starts_with(blank)) return blank.size();
  }
  return 0;
}

std::string visible_text(std::string_view raw) {
  std::string text;
  while (!raw.empty() && text.size() < kLongestLine) {
    if (raw.front() == '\x1b') {
      raw.remove_prefix(escape_length(raw));
    } else if (const size_t blank = blank_length(raw); blank > 0) {
      if (!text.ends_with(' ')) text += ' ';
      raw.remove_prefix(blank);
    } else {
      text += raw.front();
      raw.remove_prefix(1);
    }
  }
  return support::valid_utf8(text);
}

// The length of the timestamp or quotation mark that opens `text`.
size_t margin_length(std::string_view text) {
  if (text.starts_with('>') || text.starts_with('`')) return 1;
  if (text.starts_with("-> ")) return 2;
  if (const size_t end = text.find(']'); text.starts_with('[') && end != support::kAbsent) {
    const std::string_view stamp = text.substr(0, end);  // "[0]" is CoreMark's own.
    return stamp.find_first_of(":.") != support::kAbsent ? end + 1 : 0;
  }
  const std::string_view word = first_word(text);
  const bool stamp = starts_with_digit(word) &&
                     word.find_first_not_of("0123456789:-.,+TZ") == support::kAbsent &&
                     (std::ranges::count(word, ':') >= 2 || std::ranges::count(word, '-') == 2);
  return stamp ? word.size() : 0;
}

std::string_view without_margin(std::string_view text) {
  text = base::trimmed(text);
  while (const size_t length = margin_length(text)) text = base::trimmed(text.substr(length));
  return text;
}

}  // namespace

std::string_view first_word(std::string_view text) {
  return text.substr(0, text.find(' '));
}

bool starts_with_digit(std::string_view text) {
  return !text.empty() && text.front() >= '0' && text.front() <= '9';
}

Line::Line(std::string text, size_t number, const std::string& source, bool unterminated)
    : text_(std::move(text)),
      lower_(support::ascii_lower(text_)),
      number_(number),
      source_(&source),
      unterminated_(unterminated) {}

std::string Line::place() const {
  return fmt::format("{}, line {}", *source_, number_);
}

// Where the label ends, if it stands at `start`.
size_t Line::match_at(size_t start, std::string_view label) const {
  if (start > 0 && is_letter(label.front()) && is_letter(lower_[start - 1]))
    return support::kAbsent;
  size_t at = start;
  for (const char wanted : label) {
    if (wanted == ' ') continue;
    if (lower_[at] == ' ') ++at;
    if (lower_[at] != wanted && (wanted != ':' || lower_[at] != '=')) return support::kAbsent;
    ++at;
  }
  return is_letter(label.back()) && is_letter(lower_[at]) ? support::kAbsent : at;
}

std::pair<size_t, size_t> Line::find(std::string_view label) const {
  for (size_t at = lower_.find(label.front()); at != support::kAbsent;
       at = lower_.find(label.front(), at + 1)) {
    if (const size_t end = match_at(at, label); end != support::kAbsent) return {at, end};
  }
  return {support::kAbsent, support::kAbsent};
}

Text Line::after(std::string_view label) const {
  const size_t end = find(label).second;
  return end == support::kAbsent ? Text() : base::trimmed(std::string_view(text_).substr(end));
}

Text Line::starts(std::string_view label) const {
  return match_at(0, label) == support::kAbsent ? Text() : after(label);
}

Text Line::before(std::string_view label) const {
  const size_t start = find(label).first;
  return start == support::kAbsent ? Text()
                                   : base::trimmed(std::string_view(text_).substr(0, start));
}

Text Line::after_any(std::initializer_list<std::string_view> labels) const {
  for (const std::string_view label : labels) {
    if (const Text rest = after(label)) return rest;
  }
  return {};
}

double Line::value(std::string_view part, Notation notation) const {
  if (part.empty() && unterminated_) return 0;
  double number = 0;
  const auto [end, failure] = std::from_chars(
      part.data(), part.data() + part.size(), number,
      notation == Notation::kScientific ? std::chars_format::general : std::chars_format::fixed);
  std::string_view rest = part.substr(end - part.data());
  const bool exponent = support::ascii_lower(rest.substr(0, 1)) == "e";
  // What follows a separator is more of the same number: 1,5 or 1 500 or 1'500 or 1.500.000.
  if (rest.starts_with("\u2019")) rest.remove_prefix(2);
  const bool continues = !rest.empty() && starts_with_digit(rest.substr(1));
  if (failure != std::errc() || exponent || continues ||
      (notation == Notation::kWhole && std::isfinite(number) && number != std::floor(number))) {
    refuse(
        fmt::format("\"{}\" is not a number as this program prints it (a locale or a "
                    "spreadsheet may have changed it)",
                    support::printable(part.substr(0, 40))));
  }
  return std::isfinite(number) ? number : 0;
}

uint32_t Line::threads(std::string_view part) const {
  const double count = value(part, Notation::kWhole);
  if (count < 0 || count > 1e6) refuse("that is no count of threads");
  return std::max(1U, static_cast<uint32_t>(count));
}

Words Line::columns(std::string_view part, size_t count) const {
  Words found = base::split(part, " ");
  if (found.size() < count && unterminated_) return {};
  if (found.size() != count) {
    refuse(fmt::format("expected {} columns of numbers, found {}", count, found.size()));
  }
  return found;
}

void Line::refuse(const std::string& why) const {
  throw base::Error(fmt::format("{}: {}; {}", place(), why, kRemedy));
}

Lines read_lines(std::string_view text, const std::string& source) {
  // A serial console leaves a few NULs; in UTF-16 every other byte is one.
  if (const size_t nuls = std::ranges::count(text, '\0'); nuls > 0 && nuls >= text.size() / 3) {
    throw base::Error(source + ", line 1: not plain text; save it as UTF-8, not UTF-16");
  }
  Lines lines;
  for (size_t number = 1; !text.empty(); ++number) {
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    const std::string visible = visible_text(text.substr(0, end));
    if (const std::string_view kept = without_margin(visible); !kept.empty()) {
      if (lines.size() == kMaxLines) {
        throw base::Error(
            fmt::format("{} has over {} lines, far more than a log; cut the results out of it",
                        source, kMaxLines));
      }
      lines.emplace_back(std::string(kept), number, source, end == text.size());
    }
    text.remove_prefix(end);
    text.remove_prefix(std::min<size_t>(text.starts_with("\r\n") ? 2 : 1, text.size()));
  }
  return lines;
}

}  // namespace flame::host::scores::logs
