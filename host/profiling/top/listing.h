#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "host/profiling/views/call_graph.h"

namespace flame::host::top {

enum class SortOrder : uint8_t { kSelf, kTotal, kName, kModule };

// One row of top's list.
struct ListRow {
  enum class Role : uint8_t { kFunction, kCaller, kCallee };

  // The same row in a later list, whatever its figures have become.
  bool is_same(const ListRow& other) const;

  views::Function function;
  uint64_t self = 0;
  uint64_t total = 0;
  Role role = Role::kFunction;
};

// Those whose name or module holds `filter`, in either case.
std::vector<ListRow> list_functions(const model::Profile& profile, const views::CallGraph& graph,
                                    SortOrder order, const std::string& filter);

// Its callers, itself, and its callees. Itself alone if it has no samples any more.
std::vector<ListRow> list_calls(const views::CallGraph& graph, const views::Function& function);

// Fixed columns, so that nothing moves sideways between updates. The sorted one is marked.
std::string list_heading(const model::Measure& measure, std::optional<SortOrder> order,
                         size_t columns);
std::string list_line(const model::Profile& profile, const model::Measure& measure, uint64_t whole,
                      const ListRow& row, size_t columns);

}  // namespace flame::host::top
