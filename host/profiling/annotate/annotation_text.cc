#include <fmt/format.h>

#include <algorithm>
#include <ostream>

#include "common/base/strings.h"
#include "host/profiling/annotate/annotation.h"
#include "host/profiling/model/shown_name.h"
#include "host/profiling/views/summary.h"
#include "host/render/labels.h"
#include "host/support/text.h"

namespace flame::host::annotate {
namespace {

constexpr size_t kSummaryRows = 5;
constexpr size_t kInstructionColumns = 40;
constexpr size_t kNameColumns = 48;

// "bus.c:14"
std::string short_place(const Place& place) {
  if (place.file.empty() || place.line == 0) return "(no line)";
  return fmt::format("{}:{}", support::file_name_of(place.file), place.line);
}

std::string padded(std::string text, size_t columns) {
  return text.append(columns - std::min(columns, render::text_columns(text)), ' ');
}

class FunctionWriter {
 public:
  FunctionWriter(std::ostream& out, const AnnotatedFunction& function, std::string unit)
      : out_(out),
        function_(function),
        unit_(std::move(unit)),
        weight_columns_(std::max(unit_.size(), std::to_string(function.cost.total()).size())) {
    for (const AnnotatedInstruction& instruction : function.instructions) {
      by_place_[instruction.place].push_back(&instruction);
      by_symbol_[instruction.symbol].add(instruction.cost);
    }
  }

  void write(ListingOrder order) {
    write_heading("In all");
    write_row(function_.cost, render::fit_label(function_.name, kNameColumns));
    if (by_symbol_.size() > 1 || (by_symbol_.size() == 1 && !by_symbol_.contains(function_.name))) {
      write_symbols();
    }
    if (function_.lines.empty()) {
      write_hottest_instructions();
    } else {
      write_hottest_lines();
    }
    const bool by_address = order == ListingOrder::kByAddress || function_.lines.empty();
    if (by_address && !function_.instructions.empty()) {
      write_by_address();
    } else {
      write_by_source();
    }
  }

 private:
  using Row = std::pair<Cost, std::string>;

  void write_cells(const std::string& weight, const std::string& self, const std::string& inlined,
                   const std::string& calls, std::string_view text) {
    const std::string row = fmt::format("{:>{}} {:>7} {:>7} {:>7}  {}", weight, weight_columns_,
                                        self, inlined, calls, support::printable(text));
    out_ << row.substr(0, row.find_last_not_of(' ') + 1) << '\n';
  }

  void write_heading(std::string_view text) {
    out_ << '\n';
    write_cells(unit_, "self", "inlined", "calls", text);
  }

  void write_row(const Cost& cost, std::string_view text) {
    const auto share = [&](uint64_t part) {
      return part == 0 ? "" : fmt::format("{:.2f}%", views::percent(part, function_.cost.total()));
    };
    write_cells(cost.total() == 0 ? "" : std::to_string(cost.total()), share(cost.self),
                share(cost.inlined), share(cost.calls), text);
  }

  void write_hottest(std::string_view heading, std::vector<Row> rows) {
    std::erase_if(rows, [](const Row& row) { return row.first.total() == 0; });
    if (rows.empty()) return;
    std::ranges::stable_sort(rows, std::greater{},
                             [](const Row& row) { return row.first.total(); });
    write_heading(heading);
    rows.resize(std::min(rows.size(), kSummaryRows));
    for (const auto& [cost, text] : rows) write_row(cost, text);
  }

  void write_symbols() {
    std::vector<Row> rows;
    for (const auto& [symbol, cost] : by_symbol_)
      rows.emplace_back(cost, "in " + render::fit_label(symbol, kNameColumns));
    write_hottest("Hottest copies and parts", std::move(rows));
  }

  void write_hottest_lines() {
    std::vector<Row> rows;
    for (const auto& [place, line] : function_.lines) {
      rows.emplace_back(line.cost, fmt::format("{}  {}", short_place(place),
                                               base::trimmed(line.text.value_or(""))));
    }
    write_hottest("Hottest lines", std::move(rows));
  }

  void write_hottest_instructions() {
    std::vector<Row> rows;
    for (const AnnotatedInstruction& instruction : function_.instructions) {
      rows.emplace_back(instruction.cost, instruction_text(instruction, ""));
    }
    write_hottest("Hottest instructions", std::move(rows));
  }

  static std::string instruction_text(const AnnotatedInstruction& instruction,
                                      const std::string& whereabouts) {
    const std::string& callee = instruction.inlined_callee;
    const std::string remark = support::joined(
        {whereabouts, callee.empty() ? "" : "inlined " + render::fit_label(callee, kNameColumns)});
    return fmt::format("{:x}:  {}{}", instruction.address,
                       padded(instruction.text, kInstructionColumns),
                       remark.empty() ? "" : " ; " + remark);
  }

  void write_by_address() {
    const std::string* symbol = nullptr;
    for (const AnnotatedInstruction& instruction : function_.instructions) {
      if (!symbol || *symbol != instruction.symbol) write_heading(*(symbol = &instruction.symbol));
      const std::string place = function_.lines.empty() ? "" : short_place(instruction.place);
      write_row(instruction.cost, instruction_text(instruction, place));
    }
  }

  void write_by_source() {
    const Place* previous = nullptr;
    for (const auto& [place, line] : function_.lines) {
      if (!previous || previous->file != place.file) {
        write_heading(place.file.empty() ? "(no file)" : place.file);
      } else if (previous->line + 1 != place.line) {
        write_row({}, "  ...");
      }
      previous = &place;
      write_row(line.cost, place.line == 0
                               ? "(no line)"
                               : fmt::format("{:>5}  {}", place.line, line.text.value_or("")));
      for (const AnnotatedInstruction* instruction : by_place_[place]) {
        const bool is_elsewhere = by_symbol_.size() > 1 && instruction->symbol != function_.name;
        const std::string copy =
            is_elsewhere ? "in " + render::fit_label(instruction->symbol, kNameColumns) : "";
        write_row(instruction->cost, "     |     " + instruction_text(*instruction, copy));
      }
    }
  }

  std::ostream& out_;
  const AnnotatedFunction& function_;
  std::string unit_;
  size_t weight_columns_;
  std::map<Place, std::vector<const AnnotatedInstruction*>> by_place_;
  std::map<std::string, Cost> by_symbol_;
};

std::string title_of(const model::Profile& profile, const AnnotatedFunction& function,
                     uint64_t whole) {
  const std::string place =
      function.definition.file.empty() ? "" : short_place(function.definition);
  model::ShownName shown = model::split_name(function.name);
  if (!place.empty()) shown.place.clear();
  return support::printable(
      fmt::format("{} ({}): {:.2f}% of the profile", shown.text(),
                  support::joined({place, views::module_name(profile, function.module)}, " in "),
                  views::percent(function.cost.total(), whole)));
}

}  // namespace

void write_annotation_text(std::ostream& out, const model::Profile& profile,
                           const model::Measure& measure, const Annotation& annotation,
                           ListingOrder order) {
  const uint64_t whole = model::total_weight(measure);
  out << support::printable(views::measure_line(profile, measure)) << '\n';
  if (annotation.functions.size() > 1) {
    out << fmt::format("\n{} functions match; choose with a fuller name, --file or --dsos:\n",
                       annotation.functions.size());
    for (const AnnotatedFunction& function : annotation.functions) {
      out << "  " << title_of(profile, function, whole) << '\n';
    }
  }
  for (const AnnotatedFunction& function : annotation.functions) {
    out << '\n' << title_of(profile, function, whole) << '\n';
    FunctionWriter(out, function, support::printable(measure.unit.name())).write(order);
  }
}

}  // namespace flame::host::annotate
