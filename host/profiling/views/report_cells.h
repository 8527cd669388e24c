#pragma once

#include <algorithm>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <vector>

#include "host/profiling/views/flat_profile.h"

// What the tables of report and top are made of. All of it is safe on a terminal.
namespace flame::host::views {

// "12.50%"
std::string share_text(uint64_t part, uint64_t whole);

// By the measure's unit: "1980" under "samples", "1.25 s" under "time", "32 KiB" under "bytes".
std::string weight_text(const model::Measure& measure, uint64_t weight);
std::string weight_heading(const model::Measure& measure);

// Shortened to fit, with " [k]" after a kernel function.
std::string shown_name(const Function& function, size_t columns);
// The same, and then how much of its total it did not run: "nap (sleeping)", "step (67% sleeping)".
std::string shown_name(const FunctionCost& cost, size_t columns);

struct TableColumn {
  bool is_number = false;  // Set to the right.
  size_t min_columns = 0;
};
using TableRow = std::vector<std::string>;

// A line for each row, which has a cell for each column.
std::vector<std::string> aligned_lines(const std::vector<TableColumn>& columns,
                                       const std::vector<TableRow>& rows);

void write_rows(std::ostream& out, const std::vector<TableColumn>& columns,
                const std::vector<TableRow>& rows);

// Returns the line that says how many were cut, if any were. `max_rows` is 0 for all.
template <typename Item>
std::string keep_first(std::vector<Item>& items, size_t max_rows) {
  if (max_rows == 0 || items.size() <= max_rows) return "";
  const size_t left_out = items.size() - max_rows;
  items.resize(max_rows);
  return "... and " + support::grouped(left_out) + " more\n";
}

// For --children. Equals stay in their order.
template <typename Cost>
void rank_by_total(std::vector<Cost>& costs) {
  std::ranges::stable_sort(costs, std::greater{}, &Cost::total);
}

inline constexpr TableColumn kShareColumn{.is_number = true, .min_columns = 7};
inline constexpr TableColumn kNumberColumn{.is_number = true};
inline constexpr TableColumn kTextColumn{};

}  // namespace flame::host::views
