#include "host/profiling/import/text/bpftrace_maps.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "common/base/strings.h"
#include "host/profiling/model/known_fields.h"
#include "host/support/words.h"

namespace flame::host::text {
namespace {

// How the names start of the functions by which x86, Arm and RISC-V enter the kernel.
constexpr std::string_view kKernelEntries[] = {"__irq_svc",
                                               "__irq_usr",
                                               "__primary_switched",
                                               "__secondary_switched",
                                               "asm_common_interrupt",
                                               "asm_exc_",
                                               "asm_sysvec_",
                                               "cpu_startup_entry",
                                               "do_syscall_64",
                                               "do_trap_ecall_u",
                                               "el0_svc",
                                               "el0_sync",
                                               "el0t_",
                                               "el1h_",
                                               "entry_SYSCALL_",
                                               "ret_fast_syscall",
                                               "ret_from_exception",
                                               "ret_from_fork",
                                               "ret_from_syscall",
                                               "secondary_startup_64"};

bool is_kernel_frame(const model::Profile& profile, model::FrameId id) {
  const model::Frame& frame = profile.frames[id];
  const std::string& name = profile.strings[frame.function];
  return frame.kernel ||
         std::ranges::any_of(kKernelEntries, [&](auto entry) { return name.starts_with(entry); });
}

// The text does not say which key is kstack. One whose stacks enter the kernel anywhere is.
std::set<size_t> kernel_keys(const model::Profile& profile, const BpftraceMap& map) {
  std::set<size_t> found;
  for (const MapEntry& entry : map.entries) {
    for (size_t place = 0; place < entry.keys.size(); ++place) {
      const MapKey& key = entry.keys[place];
      // The outer end of a user stack may be rubbish that looks like a kernel address.
      const auto proves_it = [&](model::FrameId id) {
        return is_kernel_frame(profile, id) &&
               (profile.frames[id].kind != model::FunctionKind::kUnnamed || id == key.frames[0]);
      };
      if (key.is_stack && !found.contains(place) && std::ranges::any_of(key.frames, proves_it)) {
        found.insert(place);
      }
    }
  }
  return found;
}

model::StackId extend(model::ProfileBuilder& builder, model::StackId stack, const MapKey& key,
                      bool kernel) {
  for (size_t depth = key.frames.size(); depth-- > 0;) {
    model::Frame frame = builder.profile().frames[key.frames[depth]];
    frame.kernel = kernel;
    stack = builder.stack(stack, builder.frame(frame));
  }
  return stack;
}

model::StackId stack_of(model::ProfileBuilder& builder, const MapEntry& entry,
                        const std::set<size_t>& kernel) {
  model::StackId stack = model::kEmptyStack;
  for (const MapKey& key : entry.keys) {
    if (!key.is_stack) stack = extend(builder, stack, key, false);
  }
  for (const bool in_kernel : {false, true}) {
    for (size_t place = entry.keys.size(); place-- > 0;) {
      if (entry.keys[place].is_stack && kernel.contains(place) == in_kernel) {
        stack = extend(builder, stack, entry.keys[place], in_kernel);
      }
    }
  }
  return stack;
}

bool order_is_unknown(const MapEntry& entry, const std::set<size_t>& kernel) {
  const auto stacks = static_cast<size_t>(std::ranges::count(entry.keys, true, &MapKey::is_stack));
  return stacks > 2 || (stacks == 2 && kernel.size() != 1);
}

// "+142", and in newer versions "+142@fs/read_write.c:470".
std::string_view without_offset(std::string_view symbol) {
  const size_t at = symbol.rfind('@');
  if (at != std::string_view::npos && symbol.find(':', at) != std::string_view::npos &&
      support::whole_number(symbol.substr(symbol.rfind(':') + 1))) {
    symbol = symbol.substr(0, at);
  }
  const size_t plus = symbol.rfind('+');
  if (plus != std::string_view::npos && plus > 0 &&
      support::whole_number(symbol.substr(plus + 1))) {
    return symbol.substr(0, plus);
  }
  support::take_hex_offset(symbol);
  return symbol;
}

}  // namespace

PrintedFrame parse_bpftrace_frame(std::string_view line) {
  constexpr std::string_view kInlined = "[inlined] ";
  PrintedFrame frame{.symbol = base::trimmed(line)};
  if (support::peek_first_word(line).text != frame.symbol)
    frame = parse_printed_frame(line).value_or(frame);
  frame.inlined = frame.symbol.starts_with(kInlined);
  if (frame.inlined) frame.symbol.remove_prefix(kInlined.size());
  frame.symbol = without_offset(frame.symbol);
  if (frame.symbol.starts_with("0x")) {
    frame.address = support::whole_number(frame.symbol.substr(2), 16).value_or(frame.address);
    if (!frame.module.empty()) frame.symbol = {};
  }
  return frame;
}

void add_map(model::ProfileBuilder& builder, const BpftraceMap& map) {
  const std::set<size_t> kernel = kernel_keys(builder.profile(), map);
  model::Measure measure{.name = map.name};
  for (const MapEntry& entry : map.entries) {
    measure.add({.cpu = model::kUnknownCpu,
                 .stack = stack_of(builder, entry, kernel),
                 .weight = entry.value});
  }
  builder.profile().measures.push_back(std::move(measure));
  const auto in_doubt = [&](const MapEntry& entry) { return order_is_unknown(entry, kernel); };
  if (std::ranges::any_of(map.entries, in_doubt)) {
    builder.profile().warnings.push_back(
        {"stack-order",
         fmt::format("the text does not show which stack of {} calls which, so the first is put on "
                     "top, as suits [kstack, ustack]; kstack(perf) would tell them apart",
                     map.name)});
  }
}

}  // namespace flame::host::text
