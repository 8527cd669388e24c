#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "proto/recording.pb.h"

namespace flame::agent::unwind {

// --unwind board: turns each sample's registers and stack copy into addresses of code.
class BoardUnwinder {
 public:
  // Bytes of a binary; fewer where it ends. Throws Error if it is no longer what was mapped.
  using ReadBinary = std::function<std::string(uint32_t binary, uint64_t offset, size_t bytes)>;

  BoardUnwinder(const wire::Header& header, ReadBinary read);
  ~BoardUnwinder();

  // Takes every Mapping, ThreadName and Fork, in order with the samples.
  void observe(const wire::Record& record, uint64_t time_ns);
  // The sample must then be written, not shed: later stacks of its chunk build on it. Returns the
  // address at which the stack was truncated, if it was: the only one that can be in a JIT's code.
  std::optional<uint64_t> unwind(wire::Sample& sample, uint64_t chunk);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace flame::agent::unwind
