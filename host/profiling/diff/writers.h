#pragma once

#include <iosfwd>
#include <string_view>
#include <vector>

#include "host/profiling/diff/diff.h"

namespace flame::host::diff {

struct DiffTable {
  bool by_stack = false;
  size_t max_rows = 0;           // 0 for all.
  bool puts_noise_last = false;  // As the text table always does.
};

struct TableRows {
  std::vector<DiffRow> rows;
  size_t left_out = 0;
};

TableRows table_rows(const Diff& diff, const DiffTable& table);

void write_verdict(std::ostream& out, const Diff& diff);
void write_diff_table(std::ostream& out, const Diff& diff, const DiffTable& table);
void write_diff_csv(std::ostream& out, const Diff& diff, const DiffTable& table);
void write_diff_json(std::ostream& out, const Diff& diff, const DiffTable& table);

void write_diff_svg(std::ostream& out, const Diff& diff, std::string_view title);

struct DiffPage {
  std::string_view title;
  Both<std::string_view> source_json;  // Each side's PageSource, for a panel of source lines.
};

void write_diff_html(std::ostream& out, const Diff& diff, const DiffPage& options);

}  // namespace flame::host::diff
