// The input is what a program does to its ring, step by step, between the agent's
// readings.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "agent/record/marked_memory/thread_ids.h"
#include "agent/record/spans/span_clock.h"
#include "agent/record/spans/span_memory.h"
#include "agent/record/spans/span_writer.h"

using namespace flame::agent;

namespace {

struct Discard : output::RecordingSink {
  void write_data_packet(std::string /*packet*/) override {}
};

void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "it does not hold that %s\n", what);
  std::abort();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  constexpr uint64_t kUntil = UINT64_MAX / 4 * 3;
  const auto ring = std::make_unique<flame_span_ring_>();
  spans::SpanRingReader reader(*ring, size % 2 == 0);
  const spans::ClockScale clock{1000, 1000, 41.7};
  marked_memory::ThreadIds ids(1 << 30, 1);
  ids.on_fork(2, 0);
  Discard sink;
  output::RecordWriter writer(sink);
  spans::SpanWriter out;
  const auto take = [&](void* into, size_t bytes) {
    bytes = std::min(bytes, size);
    std::memcpy(into, data, bytes);
    data += bytes;
    size -= bytes;
  };
  while (size > 0) {
    char step = 0;
    uint32_t number = 0;
    take(&step, 1);
    take(&number, sizeof number);
    flame_span_slot_& slot = ring->slots[(step == 'w' ? ring->head : number) % FLAME_SPAN_SLOTS_];
    if (step == 'h') ring->head = number;
    if (step == 'w' || step == 's') take(&slot, sizeof slot);
    if (step == 'w') slot.stamp = 2 * ++ring->head;
    if (step != 'r' && size > 0) continue;

    size_t visits = 0;
    reader.read(kUntil, [&](const spans::RawSpan& span) {
      require(++visits <= FLAME_SPAN_SLOTS_, "a reading's work is bounded");
      require(span.start <= span.end && span.end <= kUntil, "times are in order");
      require(!span.name.empty() && span.name.size() <= FLAME_SPAN_NAME_BYTES_ &&
                  std::ranges::none_of(span.name, [](unsigned char it) { return it < ' '; }),
              "a name is bounded text");
      const auto start_ns = static_cast<uint64_t>(clock.to_ns(span.start));
      out.add({1, ids.find(span.tid, start_ns).value_or(0), span.name, start_ns,
               static_cast<uint64_t>(clock.to_ns(span.end)) - start_ns});
    });
  }
  out.finish(writer);
  return 0;
}
