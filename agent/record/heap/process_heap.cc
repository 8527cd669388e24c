#include "agent/record/heap/process_heap.h"

#include <algorithm>
#include <cstdlib>

#include "common/base/nanoseconds.h"

namespace flame::agent::heap {
namespace {

constexpr uint64_t kShortestIntervalNs = 200 * base::kNsPerMs;
constexpr uint64_t kLongestIntervalNs = 10 * base::kNsPerSecond;
constexpr uint64_t kIntervalsInElapsedTime = 100;
// These keep a record well within a packet.
constexpr int kMostLotsInRecord = 4096;
constexpr int kMostFreesInRecord = 8192;
constexpr double kMostBytes = 0x1p52;

}  // namespace

uint64_t HeapLedger::interval_ns(uint64_t time_ns) const {
  if (is_in_pieces) return kShortestIntervalNs;
  return std::clamp((time_ns - std::min(time_ns, start_ns)) / kIntervalsInElapsedTime,
                    kShortestIntervalNs, kLongestIntervalNs);
}

ProcessHeap::Block ProcessHeap::add_to_lot(const Allocation& allocation) {
  const double objects = 1 / allocation.probability;
  Block block{.bytes = round_at_random(
                  std::min(static_cast<double>(allocation.bytes) * objects, kMostBytes)),
              .objects = round_at_random(objects),
              .site = allocation.site};
  if (allocation.stack == 0) {
    lose(1, block.bytes);
    return block;
  }
  const auto [entry, is_first] = lots_by_thread_and_stack_.try_emplace(
      uint64_t{allocation.tid} << 32 | allocation.stack, changes_.lots_size());
  wire::HeapLot& lot = is_first ? *changes_.add_lots() : *changes_.mutable_lots(entry->second);
  block.lot = entry->second;
  lot.set_stack(allocation.stack);
  lot.set_tid(allocation.tid);
  lot.set_bytes(lot.bytes() + block.bytes);
  lot.set_objects(lot.objects() + block.objects);
  // Drawn by weight, so that a range of time or a span gets its due share on average.
  if (is_first || draw() * static_cast<double>(lot.bytes()) < static_cast<double>(block.bytes)) {
    lot.set_age_us(allocation.time_ns);
  }
  if (changes_.lots_size() >= kMostLotsInRecord) written_ns_ = 0;
  return block;
}

void ProcessHeap::add_live(const Allocation& allocation, Key key) {
  free(key);
  const Block block = add_to_lot(allocation);
  if (allocation.stack == 0) return;
  wire::HeapLot& lot = *changes_.mutable_lots(static_cast<int>(block.lot));
  lot.set_live_bytes(lot.live_bytes() + block.bytes);
  lot.set_live_objects(lot.live_objects() + block.objects);
  lot.set_live_samples(lot.live_samples() + 1);
  blocks_.emplace(key, block);
}

void ProcessHeap::take_from_lot(const Block& block, const Freed& freed) {
  if (block.is_new) {
    wire::HeapLot& lot = *changes_.mutable_lots(static_cast<int>(block.lot));
    lot.set_live_bytes(lot.live_bytes() - freed.bytes);
    lot.set_live_objects(lot.live_objects() - freed.objects);
    lot.set_live_samples(lot.live_samples() - freed.samples);
    return;
  }
  Freed& total = freed_by_lot_[block.lot];
  total.bytes += freed.bytes;
  total.objects += freed.objects;
  total.samples += freed.samples;
}

void ProcessHeap::release(const Block& block) {
  take_from_lot(block, {static_cast<int64_t>(block.bytes), static_cast<int64_t>(block.objects), 1});
}

void ProcessHeap::free(Key key) {
  if (const auto block = blocks_.extract(key)) release(block.mapped());
}

void ProcessHeap::free_if(const std::function<bool(Key)>& is_freed) {
  std::erase_if(blocks_, [&](const auto& entry) {
    const bool has_gone = is_freed(entry.first);
    if (has_gone) release(entry.second);
    return has_gone;
  });
}

void ProcessHeap::lose(uint64_t samples, uint64_t bytes) {
  changes_.set_lost_samples(changes_.lost_samples() + samples);
  changes_.set_lost_bytes(changes_.lost_bytes() + bytes);
}

void ProcessHeap::thin(const std::function<void(Key)>& on_dropped) {
  while (blocks_.size() > kMostBlocks * 3 / 4) {
    std::array<uint32_t, 256> by_site{};
    for (const auto& [key, block] : blocks_) ++by_site[block.site];
    const uint32_t most = *std::ranges::max_element(by_site);
    for (size_t site = 0; site < by_site.size(); ++site) {
      if (by_site[site] > most / 2) halve(site, on_dropped);
    }
  }
}

// Of each two neighbours in age, one is drawn by weight to stand for both. Their sum is kept, so a
// site that only leaks loses no precision.
void ProcessHeap::halve(uint8_t site, const std::function<void(Key)>& on_dropped) {
  std::vector<std::pair<const Key, Block>*> entries;
  for (auto& entry : blocks_) {
    if (entry.second.site == site) entries.push_back(&entry);
  }
  std::ranges::sort(entries, {}, [](const auto* entry) {
    const Block& block = entry->second;
    return std::tuple(std::bit_width(block.bytes), block.is_new, block.lot);
  });
  for (size_t i = 0; i + 1 < entries.size(); i += 2) {
    const auto bytes_of = [&](size_t at) { return static_cast<double>(entries[at]->second.bytes); };
    const double both = bytes_of(i) + bytes_of(i + 1);
    const size_t winner = draw() * both < bytes_of(i) ? i : i + 1;
    Block& kept = entries[winner]->second;
    const auto [dropped_key, dropped] = *entries[winner ^ 1];
    const uint64_t objects =
        round_at_random(static_cast<double>(kept.objects) * both / std::max(bytes_of(winner), 1.0));
    take_from_lot(kept, {-static_cast<int64_t>(dropped.bytes),
                         static_cast<int64_t>(kept.objects - objects), 0});
    kept.bytes += dropped.bytes;
    kept.objects = objects;
    free(dropped_key);
    if (on_dropped) on_dropped(dropped_key);
  }
}

// They go ahead of the new lots, in as many records as it takes.
void ProcessHeap::write_frees(output::RecordWriter& writer) {
  std::vector<std::pair<uint64_t, Freed>> frees(freed_by_lot_.begin(), freed_by_lot_.end());
  freed_by_lot_.clear();
  std::ranges::sort(frees, std::greater(), &std::pair<uint64_t, Freed>::first);
  uint64_t previous = ledger_.next_lot;
  for (const auto& [lot, freed] : frees) {
    if (changes_.frees_size() == kMostFreesInRecord) {
      wire::Record record;
      record.mutable_heap_changes()->set_pid(pid_);
      record.mutable_heap_changes()->set_first_lot(previous = ledger_.next_lot);
      record.mutable_heap_changes()->mutable_frees()->Swap(changes_.mutable_frees());
      writer.add(record);
    }
    wire::HeapFree& out = *changes_.add_frees();
    out.set_lots_back(std::exchange(previous, lot) - lot);
    out.set_bytes(freed.bytes);
    out.set_objects(freed.objects);
    out.set_samples(freed.samples);
  }
}

void ProcessHeap::write(uint64_t time_ns, output::RecordWriter& writer,
                        wire::HeapChanges::Ending ending) {
  written_ns_ = time_ns;
  writer.set_time(time_ns);
  write_frees(writer);
  changes_.set_ending(ending);
  if (changes_.ByteSizeLong() == 0) return;
  if (!changes_.lots().empty()) {
    for (auto& [key, block] : blocks_) {
      if (std::exchange(block.is_new, false)) block.lot += ledger_.next_lot;
    }
  }
  for (wire::HeapLot& lot : *changes_.mutable_lots()) {
    lot.set_age_us((time_ns - std::min(time_ns, lot.age_us())) / base::kNsPerUs);
  }
  changes_.set_pid(pid_);
  changes_.set_first_lot(ledger_.next_lot);
  ledger_.next_lot += changes_.lots_size();
  lots_by_thread_and_stack_.clear();
  wire::Record record;
  record.mutable_heap_changes()->Swap(&changes_);
  writer.add(record);
}

}  // namespace flame::agent::heap
