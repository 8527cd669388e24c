#pragma once

// The page's tables of numbers, as the text that host/viewer/model/columns.ts reads.

#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

namespace flame::host::page {

// A byte giving the width of the largest value, then every value's lowest byte, then every value's
// next byte, and so on: like bytes side by side deflate far better than whole numbers do.
class ColumnBytes {
 public:
  explicit ColumnBytes(size_t count);

  void add(uint64_t value) {
    for (size_t at = ++added_; value != 0; at += count_, value >>= 8) {
      if (at >= bytes_.size()) widen();
      bytes_[at] = static_cast<uint8_t>(value);
    }
  }
  std::string packed() const;

 private:
  void widen();

  size_t count_;
  size_t added_ = 0;
  std::vector<uint8_t> bytes_{0};
};

template <typename Row, typename Field = std::identity>
std::string column(const std::vector<Row>& rows, Field field = {}) {
  ColumnBytes bytes(rows.size());
  for (const Row& row : rows) bytes.add(static_cast<uint64_t>(std::invoke(field, row)));
  return bytes.packed();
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
