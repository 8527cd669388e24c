#include "host/profiling/top/listing.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "host/profiling/views/report_cells.h"
#include "host/profiling/views/summary.h"
#include "host/render/labels.h"
#include "host/support/text.h"

namespace flame::host::top {
namespace {

constexpr size_t kFigureColumns = 28;
constexpr size_t kMaxModuleColumns = 22;
// Between the columns, and for " [k]".
constexpr size_t kSpareColumns = 6;
constexpr size_t kMinNameColumns = 12;

bool is_same_function(const views::Function& left, const views::Function& right) {
  return left.name == right.name && left.module == right.module && left.kernel == right.kernel;
}

size_t module_columns(size_t columns) {
  return std::clamp<size_t>(columns / 6, 8, kMaxModuleColumns);
}

std::string in_columns(const views::TableRow& cells, size_t columns) {
  const size_t width = module_columns(columns);
  const std::string module = render::cut_text(cells[3], width);
  return fmt::format("{:>7}  {:>7} {:>9}  {}{}  {}", cells[0], cells[1], cells[2], module,
                     std::string(width - render::text_columns(module), ' '), cells[4]);
}

}  // namespace

bool ListRow::is_same(const ListRow& other) const {
  return role == other.role && is_same_function(function, other.function);
}

std::vector<ListRow> list_functions(const model::Profile& profile, const views::CallGraph& graph,
                                    SortOrder order, const std::string& filter) {
  const auto matches = [&](const std::string& text) {
    return strcasestr(text.c_str(), filter.c_str()) != nullptr;
  };
  const auto module = [&](const ListRow& row) {
    return views::module_name(profile, row.function.module);
  };
  std::vector<ListRow> rows;
  for (const views::FunctionId id : graph.order) {
    const views::FunctionCost& cost = graph.nodes[id].cost;
    ListRow row{cost.function, cost.self, cost.total};
    if (matches(row.function.name) || matches(module(row))) rows.push_back(std::move(row));
  }
  if (order == SortOrder::kTotal) return rows;
  std::ranges::stable_sort(rows, std::greater{}, &ListRow::self);
  if (order == SortOrder::kModule) std::ranges::stable_sort(rows, {}, module);
  if (order == SortOrder::kName) {
    std::ranges::stable_sort(
        rows, {}, [](const ListRow& row) { return std::string_view(row.function.name); });
  }
  return rows;
}

std::vector<ListRow> list_calls(const views::CallGraph& graph, const views::Function& function) {
  const auto node = std::ranges::find_if(graph.nodes, [&](const views::CallGraph::Node& candidate) {
    return is_same_function(candidate.cost.function, function);
  });
  if (node == graph.nodes.end()) return {{function}};
  std::vector<ListRow> rows;
  const auto add = [&](const std::vector<views::Arc>& arcs, ListRow::Role role) {
    for (const views::Arc& arc : arcs) {
      rows.push_back({graph.nodes[arc.other].cost.function, arc.self, arc.total, role});
    }
  };
  add(node->callers, ListRow::Role::kCaller);
  rows.push_back({function, node->cost.self, node->cost.total});
  add(node->callees, ListRow::Role::kCallee);
  return rows;
}

std::string list_heading(const model::Measure& measure, std::optional<SortOrder> order,
                         size_t columns) {
  const auto marked = [&](const std::string& title, SortOrder by) {
    return order == by ? "▾" + title : title;
  };
  return in_columns({marked("self", SortOrder::kSelf), marked("total", SortOrder::kTotal),
                     views::weight_heading(measure), marked("module", SortOrder::kModule),
                     marked("function", SortOrder::kName)},
                    columns);
}

std::string list_line(const model::Profile& profile, const model::Measure& measure, uint64_t whole,
                      const ListRow& row, size_t columns) {
  std::string role;
  if (row.role != ListRow::Role::kFunction) {
    role = row.role == ListRow::Role::kCaller ? "  from " : "  calls ";
  }
  const size_t taken = kFigureColumns + module_columns(columns) + kSpareColumns + role.size();
  const size_t name_columns = std::max(columns, taken + kMinNameColumns) - taken;
  return in_columns({views::share_text(row.self, whole), views::share_text(row.total, whole),
                     views::weight_text(measure, row.self),
                     support::printable(views::module_name(profile, row.function.module)),
                     role + views::shown_name(row.function, name_columns)},
                    columns);
}

}  // namespace flame::host::top
