#include "host/profiling/import/text/text_importer.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "common/base/error.h"
#include "host/profiling/model/importer.h"
#include "host/support/text.h"
#include "host/support/units.h"

namespace flame::host::text {
namespace {

constexpr std::string_view kNoBreakSpace = "\u00a0";  // As pasted from a web page.
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

void tidy(std::string& line) {
  if (line.starts_with(kByteOrderMark)) line.erase(0, kByteOrderMark.size());
  size_t kept = line.find(kNoBreakSpace);
  if (kept == support::kAbsent) return;
  for (size_t at = kept; at < line.size(); ++kept) {
    const bool space = std::string_view(line).substr(at).starts_with(kNoBreakSpace);
    line[kept] = space ? ' ' : line[at];
    at += space ? kNoBreakSpace.size() : 1;
  }
  line.resize(kept);
}

// Whether its lines can be read where they lie.
bool is_plain(std::string_view bytes) {
  const auto has = [bytes](char byte) { return bytes.find(byte) != support::kAbsent; };
  return bytes.size() <= TextImporter::kMaxLineBytes && !has('\r') && !has('\0') &&
         !has(kNoBreakSpace[0]) && !has(kByteOrderMark[0]);
}

size_t line_length(std::string_view bytes) {
  return std::ranges::find_if(bytes, [](char c) { return c == '\n' || c == '\r'; }) - bytes.begin();
}

}  // namespace

TextImporter::TextImporter(std::string source) : source_(std::move(source)) {}

void TextImporter::feed(std::string_view bytes) {
  if (!bytes.empty()) bytes = read_any_line(bytes);
  if (!after_carriage_return_ && is_plain(bytes)) bytes = read_plain_lines(bytes);
  while (!bytes.empty()) bytes = read_any_line(bytes);
}

std::string_view TextImporter::read_plain_lines(std::string_view bytes) {
  for (size_t end = bytes.find('\n'); end != support::kAbsent; end = bytes.find('\n')) {
    read_line(bytes.substr(0, end));
    ++line_number_;
    bytes.remove_prefix(end + 1);
  }
  return bytes;
}

std::string_view TextImporter::read_any_line(std::string_view bytes) {
  if (std::exchange(after_carriage_return_, false) && bytes[0] == '\n') bytes.remove_prefix(1);
  const std::string_view part = bytes.substr(0, line_length(bytes));
  line_ += part;
  if (line_number_ == 1 && (line_.starts_with("\xFF\xFE") || line_.starts_with("\xFE\xFF"))) {
    throw base::Error(source_ + " is UTF-16 text; save it as UTF-8, or convert it with " +
                      "iconv -f UTF-16 -t UTF-8");
  }
  if (part.find('\0') != support::kAbsent) {
    refuse_input(fmt::format("line {} has a zero byte, so it is binary, compressed or UTF-16",
                             line_number_));
  }
  if (line_.size() > kMaxLineBytes) {
    refuse_input(fmt::format("line {} is over {} long, too long for a profile", line_number_,
                             support::size_text(kMaxLineBytes)));
  }
  if (part.size() == bytes.size()) return {};
  after_carriage_return_ = bytes[part.size()] == '\r';
  end_line();
  return bytes.substr(part.size() + 1);
}

void TextImporter::end_line() {
  tidy(line_);
  read_line(line_);
  line_.clear();
  ++line_number_;
}

model::Profile TextImporter::finish() {
  end_line();
  complete();
  model::Profile profile = std::move(builder_.profile());
  if (skipped_ > kMaxSkipsListed) {
    profile.warnings.push_back(
        {"skipped-line", fmt::format("skipped {} more such lines", skipped_ - kMaxSkipsListed)});
  }
  return profile;
}

void TextImporter::skip(size_t line_number, std::string_view line, std::string_view why) {
  if (++skipped_ > kMaxSkipsListed) return;
  builder_.profile().warnings.push_back(
      {"skipped-line", support::valid_utf8(fmt::format("skipped line {} of {} {}: {}", line_number,
                                                       source_, why, excerpt(line)))});
}

void TextImporter::refuse(size_t line_number, std::string_view line, std::string_view why) const {
  throw base::Error(fmt::format("line {} of {} ({}) {}", line_number, source_, excerpt(line), why));
}

void TextImporter::refuse_input(std::string_view why) const {
  throw base::Error(fmt::format("{} cannot be read: {}", source_, why));
}

void TextImporter::add_weight(uint64_t& total, uint64_t weight, std::string_view line) const {
  if (__builtin_add_overflow(total, weight, &total)) {
    refuse(line_number_, line,
           "takes the sum of the weights past 64 bits; scale them to a larger unit");
  }
}

void TextImporter::check_depth(size_t frames) const {
  if (frames <= model::kMaxStackDepth) return;
  throw base::Error(fmt::format(
      "line {} of {} takes a stack past the limit of {} frames; fix or remove that stack",
      line_number_, source_, model::kMaxStackDepth));
}

void TextImporter::check_views(size_t views, std::string_view kind) const {
  if (views <= model::kMaxViews) return;
  throw base::Error(fmt::format("{} has over {} different {} by line {}; keep only those you need",
                                source_, model::kMaxViews, kind, line_number_));
}

std::vector<std::string> first_lines(std::string_view start) {
  std::vector<std::string> lines;
  while (!start.empty()) {
    const size_t length = line_length(start);
    if (length > 0) tidy(lines.emplace_back(start.substr(0, length)));
    start.remove_prefix(std::min(length + 1, start.size()));
  }
  return lines;
}

std::string excerpt(std::string_view line) {
  constexpr size_t kEndBytes = 30;
  if (line.size() <= 2 * kEndBytes) return support::valid_utf8(line);
  return support::valid_utf8(
      fmt::format("{}...{}", line.substr(0, kEndBytes), line.substr(line.size() - kEndBytes)));
}

}  // namespace flame::host::text
