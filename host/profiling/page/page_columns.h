#pragma once

// The page's tables of numbers, as the text that host/viewer/model/columns.ts reads.

#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

namespace flame::host::page {

std::string packed_column(const std::vector<uint64_t>& values);

template <typename Row, typename Field = std::identity>
std::string column(const std::vector<Row>& rows, Field field = {}) {
  std::vector<uint64_t> values;
  values.reserve(rows.size());
  for (const Row& row : rows) values.push_back(static_cast<uint64_t>(std::invoke(field, row)));
  return packed_column(values);
}

// Each start less the end of the row before: 0, -1, 1, -2... are written 0, 1, 2, 3...
template <typename Row, typename Start, typename Length>
std::string start_column(const std::vector<Row>& rows, Start start, Length length) {
  uint64_t end = 0;
  return column(rows, [&](const Row& row) {
    const uint64_t value = std::invoke(start, row);
    const uint64_t before = std::exchange(end, value + std::invoke(length, row));
    return value >= before ? 2 * (value - before) : 2 * (before - value) - 1;
  });
}

// Each value less the one before.
template <typename Row, typename Field>
std::string delta_column(const std::vector<Row>& rows, Field field) {
  return start_column(rows, field, [](const Row&) { return uint64_t{0}; });
}

}  // namespace flame::host::page
