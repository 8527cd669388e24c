#include <fmt/format.h>

#include <algorithm>

#include "common/base/strings.h"
#include "host/profiling/top/screen.h"
#include "host/profiling/views/summary.h"
#include "host/profiling/views/warning_choice.h"
#include "host/render/labels.h"
#include "host/support/text.h"

namespace flame::host::top {
namespace {

constexpr std::string_view kBetweenFacts = " · ";
constexpr size_t kWarningsInFooter = 2;
// As perf top colours them.
constexpr double kHotPercent = 5;

constexpr std::string_view kHelp = R"(↑ ↓, k j      Select; also PgUp, PgDn, Home and End
Enter, →, c   The selected function's callers and callees
Esc, ←        Go back, or clear the filter
s t n m       Sort by self, total, name or module
/             Filter by part of a name or module
p, Space      Pause the list; sampling goes on
z             Zero: forget the samples so far
e, Tab        The next event of -e, or view of --alloc
w             All warnings
o             What the started command has printed
Ctrl-L        Draw the screen again
? h           This help
q             Quit
self is the share of samples in a function itself, and total the share with it anywhere on the stack.)";

// Breaks at spaces. A word that is too long is left for the screen's edge to cut.
void add_wrapped(std::vector<std::string>& lines, std::string_view text, size_t columns) {
  lines.emplace_back();
  while (!text.empty()) {
    const std::string_view word = text.substr(0, text.find(' ', 1));
    text.remove_prefix(word.size());
    if (!lines.back().empty() &&
        render::text_columns(lines.back()) + render::text_columns(word) > columns) {
      lines.emplace_back(" ");
    }
    lines.back() += word;
  }
}

}  // namespace

std::vector<ScreenLine> TopScreen::header(size_t columns) const {
  if (!graph_) return {{"Waiting for the first samples", LineStyle::kTitle}};
  const model::Origin& origin = profile_.origin;
  const size_t events = profile_.measures.size();
  // What changes the meaning of the list comes first, where a narrow screen keeps it.
  const std::string title =
      support::joined({paused_ ? "PAUSED" : "", busy_ ? "reading symbols" : "",
                       filter_.empty() || !opened_.empty() ? "" : "filter: " + filter_,
                       events > 1 ? fmt::format("event {} of {}", measure_ + 1, events) : "",
                       views::profile_title(origin), views::board_line(origin)},
                      kBetweenFacts);
  std::string bar;
  if (page_ == Page::kList) {
    bar = list_heading(measure(), opened_.empty() ? std::optional(order_) : std::nullopt, columns);
  } else if (page_ == Page::kHelp) {
    bar = "Keys";
  } else {
    bar = page_ == Page::kWarnings ? "Warnings" : "The command's output";
  }
  return {{support::printable(title), LineStyle::kTitle},
          {support::printable(views::measure_line(profile_, measure()))},
          {bar, LineStyle::kBar}};
}

std::vector<ScreenLine> TopScreen::footer() const {
  std::vector<ScreenLine> lines;
  const std::vector<model::Warning>& warnings = profile_.warnings;
  if (page_ == Page::kList) {
    for (const model::Warning& warning :
         views::choose_warnings(profile_, warnings, measure()).shown) {
      if (lines.size() == kWarningsInFooter) break;
      lines.push_back({"warning: " + support::printable(warning.text), LineStyle::kWarning});
    }
  }
  const bool at_start = page_ == Page::kList && opened_.empty();
  const std::string keys = support::joined(
      {"q quit", "? help", at_start ? "" : "Esc back",
       warnings.empty() ? "" : fmt::format("w warnings ({})", warnings.size()),
       output_.empty() ? "" : "o output", "Enter callers", "/ filter", "s t n m sort", "p pause",
       "z zero", profile_.measures.size() > 1 ? "e event" : ""},
      "  ");
  lines.push_back(
      {typing_ ? "Filter: " + support::printable(filter_) + "_" : keys, LineStyle::kBar});
  return lines;
}

std::vector<std::string> TopScreen::page_text() const {
  std::vector<std::string> text;
  if (page_ == Page::kWarnings) {
    for (const model::Warning& warning : profile_.warnings)
      text.push_back(support::printable(warning.text));
  } else {
    for (const std::string_view line :
         base::split(page_ == Page::kHelp ? kHelp : output_, "\r\n")) {
      text.push_back(support::printable(line));
    }
  }
  if (text.empty()) text.emplace_back("Nothing so far.");
  return text;
}

void TopScreen::draw_text(std::vector<ScreenLine>& lines, size_t columns) {
  std::vector<std::string> text;
  for (const std::string& paragraph : page_text()) add_wrapped(text, paragraph, columns);
  const size_t shown = std::min(text.size(), body_rows_);
  first_text_line_ = std::min(first_text_line_, text.size() - shown);
  for (size_t place = 0; place < shown; ++place) lines.push_back({text[first_text_line_ + place]});
}

void TopScreen::draw_list(std::vector<ScreenLine>& lines, size_t columns) {
  if (!graph_) return;
  const uint64_t whole = model::total_weight(measure());
  if (rows_.empty()) {
    lines.push_back({graph_->order.empty() ? "No recent samples." : "No function matches."});
    return;
  }
  const size_t shown = std::min(rows_.size(), body_rows_);
  first_row_ = std::min({first_row_, selected_, rows_.size() - shown});
  if (selected_ >= first_row_ + shown) first_row_ = selected_ + 1 - shown;
  for (size_t place = first_row_; place < first_row_ + shown; ++place) {
    const ListRow& row = rows_[place];
    const bool is_hot = views::percent(row.self, whole) >= kHotPercent;
    lines.push_back({list_line(profile_, measure(), whole, row, columns),
                     is_hot ? LineStyle::kHot : LineStyle::kPlain});
    if (place == selected_) lines.back().style = LineStyle::kSelected;
  }
}

std::vector<ScreenLine> TopScreen::draw(ScreenSize size) {
  std::vector<ScreenLine> lines = header(size.columns);
  const std::vector<ScreenLine> foot = footer();
  const size_t above = lines.size();
  body_rows_ = std::max(size.rows, above + foot.size() + 1) - above - foot.size();
  if (page_ == Page::kList) {
    draw_list(lines, size.columns);
  } else {
    draw_text(lines, size.columns);
  }
  lines.resize(above + body_rows_);
  lines.insert(lines.end(), foot.begin(), foot.end());
  lines.resize(size.rows);
  for (ScreenLine& line : lines) line.text = render::cut_text(line.text, size.columns);
  return lines;
}

}  // namespace flame::host::top
