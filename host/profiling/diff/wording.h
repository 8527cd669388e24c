#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "host/profiling/diff/diff.h"
#include "host/profiling/views/svg_picture.h"
#include "host/profiling/views/warning_choice.h"

// The words that every view of a diff uses. All of it is untrusted text.
namespace flame::host::diff {

// Only live heaps can be.
inline bool is_empty(const Diff& diff) {
  return diff.runs[0].total == Both<uint64_t>{};
}
inline constexpr std::string_view kBothEmpty = "Neither side has any bytes in this view.";

int decimals_of(const Scales& scales);
bool judges_noise(const Scales& scales);

std::string_view side_name(size_t side);
std::string_view status_name(Status status);

// "old.flame → new.flame"
std::string diff_title(const Diff& diff);

// "Before: old.flame · gateway on board-7 · cpu-clock at 99 Hz · ..."
std::string side_line(const Diff& diff, size_t side);

// "work (gateway)" or "schedule [k]", shortened to fit a line.
std::string short_name(const DiffFunction& function);

// "total CPU time rose by 15.0%, from 2.00 s to 2.30 s"
std::string total_text(const TotalCost& total);

// The sentences that every view opens with.
std::vector<std::string> verdict_lines(const Diff& diff);

// Each side's caveats under its name, then what comparing them assumed.
std::vector<std::string> diff_caveats(const Diff& diff);
// Likewise, but with the three of each side that matter most apart from the rest.
views::BriefCaveats brief_diff_caveats(const Diff& diff);

// "12.50%", or "125.0" in the scales' unit.
std::string value_text(const Scales& scales, double value);

// "+2.50", and "~+2.50" within noise. What rounds to zero has no sign.
std::string change_text(const Scales& scales, const Change& change);

// What the figures are, and what "~" means.
std::string figures_line(const Scales& scales);

// Within noise, and not simply equal.
bool is_noise(const Change& change);

// How the SVG colours a box. The classes are in host/viewer/comparison/svg.css.
std::string shade_of(const Scales& scales, const Change& change);
std::vector<views::SvgKey> shade_legend(const Scales& scales);

// What widths and colours mean.
std::string picture_line(const Scales& scales);

}  // namespace flame::host::diff
