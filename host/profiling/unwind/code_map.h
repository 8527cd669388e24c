#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "host/profiling/unwind/addresses.h"
#include "host/profiling/unwind/architecture.h"
#include "host/profiling/unwind/armv7/thumb_map.h"

namespace flame::host::unwind {

// A binary's instructions and constants, by link-time address.
struct Code {
  const Architecture& architecture;
  std::function<Bytes(uint64_t)> bytes_at;
  ThumbMap thumb;

  Instruction decode(uint64_t address) const { return decode(bytes_at(address), address); }
  Instruction decode(Bytes bytes, uint64_t address) const {
    return (thumb.is_thumb(address) ? architecture.decode_thumb : architecture.decode)(bytes,
                                                                                       address);
  }
  // How the straight code from `address` ends, or kNext if it is longer than that.
  Flow flow_ahead(uint64_t address, int max_instructions) const;
  // In order, passing over the constants that instructions read from among themselves.
  void for_each_instruction(AddressRange range,
                            const std::function<void(uint64_t, const Instruction&)>& visit) const;
};

// The function boundaries that one pass over a binary's instructions finds, without symbols.
class CodeMap {
 public:
  CodeMap(const Code& code, std::span<const AddressRange> text, std::vector<uint64_t> symbols);
  // Knows only where one function ends. A walk by it goes on into whatever the function jumps to.
  explicit CodeMap(AddressRange function) : function_(function) {}

  bool is_known_end(uint64_t address) const { return address == function_.end; }
  // True only if it is known to. Functions that are called only through pointers are not known.
  bool starts_function(uint64_t address) const;
  // From the last known start at or before `address` to the next.
  AddressRange between_starts(uint64_t address) const;
  // Beginnings of the runs of straight-line code in `range` that grow the stack, in order.
  std::span<const uint64_t> prologues_in(AddressRange range) const;
  // The nearest address up to this one that follows a jump, a return or a call. 0 if none does.
  uint64_t block_start(uint64_t address) const;
  // Whether execution goes on after `call`, which ends at `next`.
  bool returns(const Instruction& call, uint64_t next) const;

 private:
  AddressRange function_{0, UINT64_MAX};
  // All sorted.
  std::vector<uint64_t> starts_;
  std::vector<uint64_t> prologues_;
  std::vector<uint64_t> blocks_;
  std::vector<uint64_t> last_calls_;  // The ends of calls that a function start follows.
  std::vector<uint64_t> never_returning_;
};

}  // namespace flame::host::unwind
