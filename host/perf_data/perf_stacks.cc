#include "host/perf_data/perf_stacks.h"

#include <algorithm>
#include <bit>

#include "host/perf_data/fields.h"
#include "host/perf_data/frame_chain.h"
#include "host/recording/wording.h"

namespace flame::perf_data {
namespace {

// The kernel's limit for a walk, unless the event or kernel.perf_event_max_stack sets another.
constexpr size_t kUsualMaxFrames = 127;

bool has_stack_copy(const Event& event) {
  return event.has(PERF_SAMPLE_REGS_USER) && event.has(PERF_SAMPLE_STACK_USER);
}

bool has_user_walk(const Event& event) {
  return event.has(PERF_SAMPLE_CALLCHAIN) && event.attr.exclude_callchain_user == 0;
}

wire::Header header_for(const Event& event, Arch arch) {
  wire::Header header;
  header.mutable_board()->set_arch(static_cast<wire::Arch>(arch));
  header.add_events()->set_period(event.attr.freq != 0 ? 0 : event.attr.sample_period);
  header.set_call_graph(has_stack_copy(event) ? wire::CALL_GRAPH_DWARF
                                              : wire::CALL_GRAPH_FRAME_POINTER);
  header.set_stack_copy_bytes(event.attr.sample_stack_user);
  return header;
}

// perf samples aarch64's, to find the caller of a leaf function.
std::optional<uint64_t> link_register(const Sample& sample, const Event& event, Arch arch) {
  const ArchInfo& info = arch_info(arch);
  const uint64_t link_bit = set_of(info.perf_number(info.link));
  constexpr uint64_t kBelowSignature = (uint64_t{1} << 48) - 1;
  const uint64_t mask = event.attr.sample_regs_user;
  if (!info.perf_tool_samples_link || (mask & link_bit) == 0 || sample.registers.empty()) {
    return std::nullopt;
  }
  Fields registers(sample.registers);
  registers.bytes(std::popcount(mask & (link_bit - 1)), sizeof(uint64_t));
  return registers.u64() & kBelowSignature;
}

}  // namespace

PerfStacks::PerfStacks(const Description& description, BinaryTable& binaries, StackNamer& namer,
                       KernelNames& kernel, ProfileBuilder& builder, Shortfalls& shortfalls)
    : description_(description),
      binaries_(binaries),
      namer_(namer),
      kernel_(kernel),
      builder_(builder),
      shortfalls_(shortfalls) {
  for (const Event& event : description.events) {
    headers_.push_back(header_for(event, description.arch));
    unwinders_.emplace_back(headers_.back(), binaries, namer, builder, shortfalls);
  }
}

StackId PerfStacks::stack_of(Sample& sample, uint32_t event, const AddressSpace& space) {
  const bool in_kernel = sample.mode == PERF_RECORD_MISC_KERNEL;
  if (!in_kernel && sample.mode != PERF_RECORD_MISC_USER) {
    ++shortfalls_.samples;
    return namer_.push_kernel_function(builder_.truncated_root(), "[guest or hypervisor]");
  }
  std::vector<uint64_t>& innermost = in_kernel ? sample.kernel_chain : sample.user_chain;
  if (innermost.empty()) innermost.push_back(sample.address);
  if (!sample.kernel_chain.empty()) kernel_.load();

  const Event& recorded = description_.events[event];
  if (has_stack_copy(recorded) && description_.arch != Arch::kUnknown) {
    return unwind(sample, event, space);
  }
  ++shortfalls_.samples;
  const StackId user =
      has_user_walk(recorded) ? follow(sample, recorded, space) : address_alone(sample, space);
  return sample.kernel_chain.empty() ? user : namer_.push_kernel(user, sample.kernel_chain);
}

StackId PerfStacks::unwind(const Sample& sample, uint32_t event, const AddressSpace& space) {
  wire::Sample copy;
  copy.set_pid(sample.pid);
  copy.set_in_kernel(sample.mode == PERF_RECORD_MISC_KERNEL);
  copy.mutable_kernel_chain()->Add(sample.kernel_chain.begin(), sample.kernel_chain.end());
  copy.set_register_mask(description_.events[event].attr.sample_regs_user);
  copy.set_registers(sample.registers.data(), sample.registers.size());
  copy.set_stack(sample.stack.data(), sample.stack.size());
  copy.set_is_32_bit(sample.has_32_bit_registers && !arch_info(description_.arch).is_32_bit());
  return unwinders_[event].stack_of(copy, space);
}

StackId PerfStacks::follow(const Sample& sample, const Event& event, const AddressSpace& space) {
  const bool is_kernel_thread = sample.user_chain.empty() && space.regions().empty();
  if (is_kernel_thread) return kEmptyStack;
  // During an exec the walk is still that of the program that is gone.
  if (sample.user_chain.empty() ||
      (sample.mode == PERF_RECORD_MISC_KERNEL && space.find(sample.user_chain[0]) == nullptr)) {
    ++shortfalls_.cut_stacks[{Cut::kNoUserStack, kNoModule}];
    return builder_.truncated_root();
  }
  const Arch arch = description_.arch;
  const FrameChain chain =
      follow_chain(arch, sample.user_chain, link_register(sample, event, arch), space);
  if (chain.skips_caller) ++skipping_callers_;
  StackId stack = kEmptyStack;
  if (!chain.reaches_root) {
    const size_t limit =
        event.attr.sample_max_stack > 0 ? event.attr.sample_max_stack : kUsualMaxFrames;
    const bool is_full = chain.frames.size() + sample.kernel_chain.size() >= limit;
    const CodeRegion* last = chain.frames.back().region;
    ++shortfalls_.cut_stacks[{is_full ? Cut::kTooDeep : Cut::kUnwindFailed,
                              last != nullptr ? binaries_.resolved(last->tag).module : kNoModule}];
    stack = builder_.truncated_root();
  }
  return namer_.push_user(stack, sample.pid, chain.frames);
}

StackId PerfStacks::address_alone(const Sample& sample, const AddressSpace& space) {
  ++without_stack_;
  const StackId root = builder_.truncated_root();
  if (sample.mode != PERF_RECORD_MISC_USER) return root;
  return namer_.push_user(root, sample.pid,
                          UnwoundFrame{sample.address, space.find(sample.address)});
}

void PerfStacks::explain(const Profile& profile, std::vector<Warning>& warnings) const {
  const std::vector<Event>& events = description_.events;
  const auto first = std::ranges::find_if_not(events, &Event::is_dummy) - events.begin();
  for (Warning& warning : explain_shortfalls(shortfalls_, headers_[first], profile)) {
    warnings.push_back(std::move(warning));
  }
  if (without_stack_ > 0) {
    warnings.push_back(
        {"no-stacks",
         count_and_share(without_stack_, shortfalls_.samples, "sample") +
             (std::ranges::any_of(events, has_stack_copy) && description_.arch == Arch::kUnknown
                  ? " came from an architecture that cannot be unwound"
                  : " came with no callers; for those, use perf record "
                    "--call-graph dwarf")});
  }
  if (skipping_callers_ > 0) {
    warnings.push_back(
        {"callers-skipped", count_and_share(skipping_callers_, shortfalls_.samples, "stack") +
                                " lack a caller that the kernel's frame-pointer walk skipped; "
                                "record with --call-graph dwarf"});
  }
}

}  // namespace flame::perf_data
