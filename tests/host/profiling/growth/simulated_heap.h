#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "host/profiling/import/heap/allocator_frames.h"
#include "host/profiling/import/heap/heap_importer.h"
#include "proto/heap.pb.h"

namespace flame::test {

// One process, whose blocks are sampled and summed into records as an agent does.
class SimulatedHeap {
 public:
  static constexpr double kNever = 1e18;
  static constexpr uint32_t kPid = 10;

  SimulatedHeap(double seconds, unsigned seed, double mean_sample_bytes = 4096)
      : seconds_(seconds), mean_sample_bytes_(mean_sample_bytes), random_(seed) {}

  double seconds() const { return seconds_; }
  double draw() { return (static_cast<double>(random_()) + 0.5) / 0x1p32; }

  void allocate(const std::string& site, double at_s, double bytes, double freed_s = kNever) {
    if (draw() < chance_of(bytes)) add_sample(site, at_s, bytes, freed_s);
  }

  // Blocks at an even rate, each freed at the time that `freed_s` gives for it.
  void stream(
      const std::string& site, double per_second, double bytes, double from_s, double to_s,
      const std::function<double(double)>& freed_s = [](double) { return kNever; }) {
    const double samples_per_second = per_second * chance_of(bytes);
    const auto gap = [&] {
      return chance_of(bytes) > 0.99 ? 1 / per_second : -std::log(draw()) / samples_per_second;
    };
    double at_s = from_s + gap();
    while (at_s < to_s) {
      add_sample(site, at_s, bytes, freed_s(at_s));
      at_s += gap();
    }
  }

  // Fills in each ProcessMemory.
  std::function<void(double at_s, wire::ProcessMemory&)> memory;
  bool exits = false;

  host::model::Profile profile() {
    host::model::ProfileBuilder builder;
    builder.profile().measures = {host::model::make_measure(host::model::MeasureKind::kAlloc)};
    host::stacks::ProcessTable table(builder);
    table.apply(host::stacks::CommRecord{kPid, kPid, "gateway"});
    host::heap::HeapImporter importer(0, table, builder);
    host::heap::AllocatorFrames frames(builder);
    for (const auto& [name, number] : sites_) {
      host::model::StackId stack = host::model::kEmptyStack;
      for (const std::string& function : {std::string("main"), name, std::string("malloc")}) {
        stack = builder.stack(stack, builder.frame({.function = builder.string(function),
                                                    .file = builder.string("/src/app.cc"),
                                                    .line = number}));
      }
      importer.add_stack(number, frames.of_allocation(stack), table.thread(kPid, kPid), 0);
    }
    write_records(importer);
    builder.profile().origin.duration_ns = to_ns(seconds_);
    importer.complete(builder.profile());
    host::model::check_valid(builder.profile());
    return builder.profile();
  }

 private:
  struct Block {
    double at_s = 0;
    double freed_s = 0;
    uint64_t bytes = 0;
    uint64_t objects = 0;
    uint32_t site = 0;
  };

  static uint64_t to_ns(double seconds) { return std::llround(seconds * 1e9); }
  double chance_of(double bytes) const { return -std::expm1(-bytes / mean_sample_bytes_); }

  void add_sample(const std::string& site, double at_s, double bytes, double freed_s) {
    const uint32_t number = sites_.try_emplace(site, sites_.size() + 1).first->second;
    blocks_.push_back({at_s, freed_s, static_cast<uint64_t>(bytes / chance_of(bytes) + draw()),
                       static_cast<uint64_t>(1 / chance_of(bytes) + draw()), number});
  }

  // Each block is a lot of its own.
  void write_records(host::heap::HeapImporter& importer) {
    std::ranges::stable_sort(blocks_, {}, &Block::at_s);
    std::multimap<double, uint64_t> to_free;
    uint64_t next = 0;
    double now = 0;
    while (now < seconds_) {
      now = std::min(now + std::clamp(now / 100, 0.2, 10.0), seconds_);
      wire::HeapChanges changes;
      changes.set_pid(kPid);
      changes.set_first_lot(next);
      uint64_t previous = next;
      for (; !to_free.empty() && to_free.begin()->first <= now; to_free.erase(to_free.begin())) {
        const uint64_t lot = to_free.begin()->second;
        wire::HeapFree& free = *changes.add_frees();
        free.set_lots_back(std::exchange(previous, lot) - lot);
        free.set_bytes(static_cast<int64_t>(blocks_[lot].bytes));
        free.set_objects(static_cast<int64_t>(blocks_[lot].objects));
        free.set_samples(1);
      }
      for (; next < blocks_.size() && blocks_[next].at_s <= now; ++next) {
        describe(blocks_[next], now, *changes.add_lots());
        if (blocks_[next].freed_s > now) to_free.emplace(blocks_[next].freed_s, next);
      }
      if (memory) {
        wire::ProcessMemory reading;
        reading.set_pid(kPid);
        memory(now, reading);
        importer.add(reading, to_ns(now));
      }
      if (exits && now == seconds_) changes.set_ending(wire::HeapChanges::ENDING_EXIT);
      importer.add(changes, to_ns(now));
    }
  }

  static void describe(const Block& block, double now, wire::HeapLot& lot) {
    lot.set_stack(block.site);
    lot.set_tid(kPid);
    lot.set_age_us(to_ns(now - block.at_s) / 1000);
    lot.set_bytes(block.bytes);
    lot.set_objects(block.objects);
    if (block.freed_s <= now) return;
    lot.set_live_bytes(block.bytes);
    lot.set_live_objects(block.objects);
    lot.set_live_samples(1);
  }

  double seconds_;
  double mean_sample_bytes_;
  std::mt19937 random_;
  std::map<std::string, uint32_t> sites_;
  std::vector<Block> blocks_;
};

}  // namespace flame::test
