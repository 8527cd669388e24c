#include "host/profiling/unwind/armv7/throw_wrapper.h"

#include <dwarf.h>

#include <algorithm>
#include <cstring>

namespace flame::host::unwind {
namespace {

// mov ip, sp; push {lr}; push {ip, lr}. They become the copy's sp, lr and pc.
constexpr uint8_t kWrapperStart[] = {0xec, 0x46, 0x00, 0xb5, 0x2d, 0xe9, 0x00, 0x50};
constexpr uint64_t kMaxWrapperBytes = 32;

}  // namespace

void guard_throw_wrapper(const Code& code, ReturnAddress address, Rule& rule) {
  const Bytes before = code.bytes_at(address.value - kMaxWrapperBytes);
  const auto link = std::ranges::find(rule.saved, code.architecture.link, &SavedRegister::reg);
  if (!code.architecture.has_thumb || before.size() < kMaxWrapperBytes ||
      link == rule.saved.end() ||
      ::memmem(before.data(), kMaxWrapperBytes, kWrapperStart, sizeof kWrapperStart) == nullptr) {
    return;
  }
  Expression guarded;
  const auto push_word = [&](uint64_t below_cfa) {
    guarded.insert(guarded.end(),
                   {{DW_OP_call_frame_cfa}, {DW_OP_plus_uconst, -below_cfa}, {DW_OP_deref}});
  };
  // lr * (lr == pc) * (sp == cfa)
  push_word(8);
  guarded.push_back({DW_OP_dup});
  push_word(4);
  guarded.insert(guarded.end(), {{DW_OP_eq}, {DW_OP_mul}});
  push_word(12);
  guarded.insert(guarded.end(), {{DW_OP_call_frame_cfa}, {DW_OP_eq}, {DW_OP_mul}});
  link->place = SavedRegister::Place::kExpression;
  link->operand = static_cast<int64_t>(rule.expressions.size());
  rule.expressions.push_back(std::move(guarded));
}

}  // namespace flame::host::unwind
