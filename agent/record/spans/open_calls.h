#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "proto/span.pb.h"

namespace flame::agent::spans {

// A thread came to a uprobe of --span.
struct Hit {
  uint64_t time_ns = 0;
  uint64_t stack_pointer = 0;
  uint64_t return_address = 0;  // As it would be at an entry.
};

// Pairs one thread's entries with its returns, by the stack pointer.
class OpenCalls {
 public:
  static constexpr size_t kMostDepth = 1024;

  enum class Ending : uint8_t {
    kReturned,
    kJumped,  // It went on in unknown code, whose time is left out.
    kUnseen,  // By an exception, longjmp or the like. It has no end.
  };
  struct Call {
    uint32_t function = 0;
    Hit entry;
    uint64_t end_ns = 0;
    Ending ending = Ending::kUnseen;
  };
  using OnEnd = std::function<void(const Call&)>;

  void on_hit(const wire::SpanUprobe& uprobe, const Hit& hit, const OnEnd& on_end);
  // For when the thread or the recording ends, which leaves the others unfinished.
  void end_those_that_jumped(const OnEnd& on_end);

 private:
  std::vector<Call> calls_;  // Outermost first.
};

}  // namespace flame::agent::spans
