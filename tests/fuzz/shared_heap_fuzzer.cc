// The input is what a program does to its shared heap, step by step, between the agent's readings.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "agent/record/preload/block_reader.h"
#include "agent/record/preload/site_rates.h"

using namespace flame::agent;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto shared = std::make_unique<heap_library::SharedHeap>();
  preload::BlockReader reader(*shared, /*is_new=*/true);
  preload::SiteRates rates(shared->sites);
  const auto take = [&](void* into, size_t bytes) {
    bytes = std::min(bytes, size);
    std::memcpy(into, data, bytes);
    data += bytes;
    size -= bytes;
  };
  for (uint64_t time_ns = 1; size > 0; time_ns += 100'000'000) {
    char step = 0;
    uint32_t number = 0;
    take(&step, 1);
    take(&number, sizeof number);
    if (step == 'h') shared->head = number;
    if (step == 's') take(&shared->sites[number % heap_library::kSites], sizeof shared->sites[0]);
    if (step == 'w') {
      heap_library::BlockSample sample{};
      take(&sample, offsetof(heap_library::BlockSample, registers));
      sample.stamp ^= heap_library::finished_stamp(shared->head);
      std::memcpy(shared->ring + shared->head % heap_library::kRingBytes, &sample, sizeof sample);
      shared->head += number;
    }
    if (step != 'r' && size > 0) continue;

    size_t bytes = 0;
    reader.read(UINT64_MAX, number % 2 == 1, [&](const auto& sample, std::string_view stack) {
      bytes += sizeof sample + stack.size();
      if (bytes > heap_library::kRingBytes || stack.end() > std::end(shared->ring) ||
          sample.bytes == 0 || sample.weight == 0) {
        std::fputs("a sample is out of bounds\n", stderr);
        std::abort();
      }
      rates.on_sample(sample, !reader.is_in_use(sample.slot), time_ns);
    });
    rates.update(1e5, time_ns, [](size_t) { return true; });
  }
  return 0;
}
