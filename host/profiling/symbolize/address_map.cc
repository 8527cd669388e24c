#include "host/profiling/symbolize/address_map.h"

#include <algorithm>
#include <queue>
#include <utility>

namespace flame::host::symbolize {

AddressMap::AddressMap(std::vector<AddressRange> ranges) {
  std::ranges::sort(ranges, {}, &AddressRange::begin);
  std::priority_queue<std::pair<uint32_t, uint64_t>> open;  // Index and end, the winner on top.
  auto next = ranges.begin();
  for (uint64_t at = 0; next != ranges.end() || !open.empty();) {
    if (open.empty()) at = next->begin;
    for (; next != ranges.end() && next->begin <= at; ++next) open.emplace(next->index, next->end);
    while (!open.empty() && open.top().second <= at) open.pop();
    if (open.empty()) continue;
    const auto [index, end] = open.top();
    pieces_.push_back({at, next == ranges.end() ? end : std::min(end, next->begin), index});
    at = pieces_.back().end;
  }
}

AddressMap AddressMap::innermost(std::vector<AddressRange> ranges) {
  std::ranges::stable_sort(ranges, {}, &AddressRange::begin);
  std::vector<uint32_t> indexes;
  indexes.reserve(ranges.size());
  for (AddressRange& range : ranges) indexes.push_back(std::exchange(range.index, indexes.size()));
  AddressMap map(std::move(ranges));
  for (AddressRange& piece : map.pieces_) piece.index = indexes[piece.index];
  return map;
}

std::optional<uint32_t> AddressMap::find(uint64_t address) const {
  const auto piece = std::ranges::upper_bound(pieces_, address, {}, &AddressRange::end);
  if (piece == pieces_.end() || address < piece->begin) return std::nullopt;
  return piece->index;
}

}  // namespace flame::host::symbolize
