#include "agent/unwind/board_unwinder.h"

#include <utility>

#include "agent/unwind/stack_walk.h"

namespace flame::agent::unwind {
namespace {

// A record is at most 64 KiB, so the largest copy gives way to registers and the kernel's chain.
constexpr size_t kCopySlackBytes = 2048;

}  // namespace

struct BoardUnwinder::State {
  explicit State(ReadBinary read) : rules(std::move(read)) {}

  bool keeps_copies = false;
  size_t copy_bytes = 0;
  CodeMaps maps;
  FrameRules rules;
  wire::BoardStack stack;
  wire::StackEncoder encoder;
  uint64_t chunk = 0;
};

BoardUnwinder::BoardUnwinder(const wire::Header& header, ReadBinary read)
    : state_(std::make_unique<State>(std::move(read))) {
  state_->keeps_copies = header.unwind() == wire::UNWIND_BOTH;
  state_->copy_bytes = header.stack_copy_bytes();
}

BoardUnwinder::~BoardUnwinder() = default;

void BoardUnwinder::observe(const wire::Record& record, uint64_t time_ns) {
  state_->maps.apply(record, time_ns);
}

std::optional<uint64_t> BoardUnwinder::unwind(wire::Sample& sample, uint64_t chunk) {
  State& state = *state_;
  if (std::exchange(state.chunk, chunk) != chunk) state.encoder.start_again();
  const bool is_kernel_thread = sample.registers().empty() && sample.kernel_chain_size() > 0;
  sample.clear_unwound_stack();
  std::optional<uint64_t> cut_at;
  if (!is_kernel_thread) {
    walk_stack(sample, state.maps.of(sample.pid()), state.rules, state.stack);
    if (state.stack.end == wire::BoardEnd::kCopyCameShort &&
        sample.stack().size() + kCopySlackBytes >= state.copy_bytes) {
      state.stack.end = wire::BoardEnd::kCopyTooSmall;
    }
    for (const uint64_t number : state.encoder.encode(state.stack))
      sample.add_unwound_stack(number);
    if (state.stack.end != wire::BoardEnd::kRoot && !state.stack.frames.empty())
      cut_at = wire::address_of(state.stack.frames.back());
  }
  if (state.keeps_copies) return cut_at;
  sample.clear_registers();
  sample.clear_register_mask();
  sample.clear_stack();
  sample.clear_outer_stack();
  sample.clear_user_chain();
  return cut_at;
}

}  // namespace flame::agent::unwind
