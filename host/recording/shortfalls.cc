#include "host/recording/shortfalls.h"

#include <fmt/format.h>

#include <algorithm>

#include "host/recording/board_stacks.h"
#include "host/recording/wording.h"
#include "host/support/units.h"
#include "proto/recording_options.h"

namespace flame {
namespace {

constexpr size_t kModulesNamed = 3;
constexpr size_t kSpansNamed = 5;
// With fewer, every kernel stack could be one frame deep by chance.
constexpr uint64_t kEnoughKernelStacks = 20;
constexpr uint32_t kSmallerCopyBytes = 8192;
constexpr std::string_view kRestUnread =
    "and the agent could not read the rest before the thread resumed; that needs root, a thread "
    "that is not real-time, and a low enough rate (-F) for large stacks";

struct CutTotal {
  uint64_t stacks = 0;
  std::vector<std::pair<uint64_t, ModuleId>> by_module;
};

std::string worst_modules(CutTotal total, const Profile& profile) {
  std::ranges::sort(total.by_module, std::greater<>());
  std::vector<std::string> names;
  for (const auto& [count, module] : total.by_module) {
    if (names.size() == kModulesNamed) {
      names.emplace_back("others");
      break;
    }
    names.push_back(module == kNoModule ? "unmapped memory" : profile.modules[module].path);
  }
  return fmt::to_string(fmt::join(names, ", "));
}

Warning explain_cut(Cut cut, const std::string& stacks, const std::string& modules,
                    const wire::Header& header) {
  if (auto warning = explain_board_cut(cut, stacks, modules, header)) return *std::move(warning);
  const bool by_frame_pointer = header.call_graph() == wire::CALL_GRAPH_FRAME_POINTER;
  const auto arch = static_cast<Arch>(header.board().arch());
  if (!arch_info(arch).has_frame_records && by_frame_pointer && cut == Cut::kUnwindFailed) {
    return {"unwind-failed",
            stacks +
                " were truncated, since the kernel cannot follow the frame pointers of Thumb code "
                "or of modern Arm code; record with --call-graph dwarf"};
  }
  switch (cut) {
    case Cut::kCopyTooSmall:
      if (header.stack_copy_bytes() != kDefaultStackCopyBytes) {
        return {"stack-copy-too-small",
                fmt::format("{} ran past the {} bytes of stack copied; record without a size in "
                            "--call-graph, which then follows a stack to its end",
                            stacks, header.stack_copy_bytes())};
      }
      return {"stack-copy-too-small",
              fmt::format("{} ran past the {} bytes of stack copied, {}; --call-graph dwarf,{} "
                          "copies more",
                          stacks, header.stack_copy_bytes(), kRestUnread, kMaxStackCopyBytes)};
    case Cut::kCopyCameShort:
      return {"stack-copy-came-short",
              fmt::format("{} ended where the kernel stopped copying, at a stack page that was not "
                          "in memory, {}",
                          stacks, kRestUnread)};
    case Cut::kCodeMissing:
      return {"code-missing",
              fmt::format("{} stopped in code that this workstation lacks ({}); give the board's "
                          "files with --sysroot or -s, or record with flamehost connect or "
                          "flameagent record --embed-binaries",
                          stacks, modules)};
    case Cut::kCodeHasNoFile:
      return {"code-has-no-file", stacks +
                                      " stopped in code with no file, such as a JIT's, which can "
                                      "be unwound only if it keeps frame pointers"};
    case Cut::kUnwindFailed:
      return {"unwind-failed",
              fmt::format("{} could not be unwound past {}; {}", stacks, modules,
                          by_frame_pointer
                              ? "record with --call-graph dwarf, which needs no frame pointers"
                              : "give its debug file with -s, or build it with "
                                "-fasynchronous-unwind-tables")};
    case Cut::kTooDeep:
      return {"stack-too-deep",
              stacks + " had too many frames and lost the outermost" +
                  (by_frame_pointer ? "; raise kernel.perf_event_max_stack on the board" : "")};
    case Cut::kNoUserStack:
      return {"no-user-stack", stacks + " had no user part, as when a process is in exec"};
    default:
      break;
  }
  const ArchInfo& wide = arch_info(arch_info(arch).is_32_bit() ? wider_arch(arch) : arch);
  return {"unsupported-architecture",
          fmt::format(
              "{} came from {}-bit programs, for which only the sampled function is shown{}",
              stacks, arch_info(arch).is_32_bit() ? 64 : 32,
              wide.has_compat() ? fmt::format("; record with this release's {} agent", wide.name)
                                : "")};
}

void explain_stacks(const Shortfalls& counts, const wire::Header& header, const Profile& profile,
                    std::vector<Warning>& warnings) {
  std::map<Cut, CutTotal> totals;
  for (const auto& [where, count] : counts.cut_stacks) {
    totals[where.first].stacks += count;
    totals[where.first].by_module.emplace_back(count, where.second);
  }
  for (const auto& [cut, total] : totals) {
    warnings.push_back(explain_cut(cut, count_and_share(total.stacks, counts.samples, "stack"),
                                   worst_modules(total, profile), header));
  }
  if (header.unwind() == wire::UNWIND_BOTH) warnings.push_back(explain_agreement(counts.agreement));
  if (counts.frame_pointer_stacks > 0 && header.call_graph() == wire::CALL_GRAPH_DWARF) {
    warnings.push_back(
        {"frame-pointer-guess",
         count_and_share(counts.frame_pointer_stacks, counts.samples, "stack") +
             " went through code that could be unwound only by its frame pointer, so a caller may "
             "be missing there; unless it is JIT code, give its binary or debug file with -s"});
  }
  if (counts.kernel_stacks >= kEnoughKernelStacks &&
      counts.one_frame_kernel_stacks == counts.kernel_stacks) {
    warnings.push_back({"kernel-callers-missing",
                        "this kernel gives only the innermost frame of its own stacks; it needs "
                        "CONFIG_FRAME_POINTER and, on RISC-V, Linux commit 2b2b574ac587"});
  }
}

// -F has no bearing on an event with a period.
std::string how_to_sample_less(const wire::Header& header) {
  for (const wire::Event& event : header.events()) {
    if (event.role() != wire::Event::ROLE_SAMPLED || event.period() == 0) continue;
    return fmt::format("sample less often, as with -c {}", 10 * event.period());
  }
  return "lower -F";
}

void explain_losses(const Shortfalls& counts, const wire::Header& header,
                    std::vector<Warning>& warnings) {
  const uint64_t produced = counts.samples + counts.lost_in_ring + counts.lost_on_link;
  if (counts.lost_in_ring > 0) {
    warnings.push_back(
        {"lost-in-ring",
         "the kernel dropped " + count_and_share(counts.lost_in_ring, produced, "record") +
             " because its ring buffer was full; " + how_to_sample_less(header) + " or raise -m" +
             (header.stack_copy_bytes() > kSmallerCopyBytes
                  ? fmt::format(", or copy less with --call-graph dwarf,{}", kSmallerCopyBytes)
                  : "")});
  }
  if (counts.lost_on_link > 0) {
    const bool sends_stack_copies =
        header.call_graph() == wire::CALL_GRAPH_DWARF && header.unwind() != wire::UNWIND_BOARD;
    warnings.push_back(
        {"lost-on-link", "the agent dropped " +
                             count_and_share(counts.lost_on_link, produced, "sample") +
                             " because the link was too slow; " + how_to_sample_less(header) +
                             (sends_stack_copies ? ", send less with --unwind board" : "") +
                             ", or use flameagent record"});
  }
}

std::string spans_text(const std::vector<LostSpan>& spans) {
  std::vector<std::string> texts;
  for (const LostSpan& span : spans) {
    if (texts.size() == kSpansNamed) {
      texts.push_back(fmt::format("and in {} more places", spans.size() - kSpansNamed));
      break;
    }
    texts.push_back(fmt::format("from {} to {}", seconds_text(to_seconds(span.from_ns)),
                                span.to_ns ? seconds_text(to_seconds(*span.to_ns)) : "the end"));
  }
  return fmt::to_string(fmt::join(texts, ", "));
}

void explain_damage(const Shortfalls& counts, std::vector<Warning>& warnings) {
  if (counts.damaged_bytes == 0) return;
  warnings.push_back({"damaged", fmt::format("{} bytes of the recording are damaged, so its "
                                             "samples {} may be missing; copy the file again",
                                             counts.damaged_bytes, spans_text(counts.lost_spans))});
  if (!counts.doubt || counts.doubt->samples_before == counts.samples) return;
  const bool is_lost = counts.doubt->metadata == Gap::Metadata::kLost;
  warnings.push_back(
      {"processes-unknown",
       fmt::format("the damage after {} {}; copy the file again, or use only the intact part with "
                   "--time ,{}ms",
                   seconds_text(to_seconds(counts.doubt->from_ns)),
                   is_lost ? "destroyed process metadata and its copy, so the processes that ran "
                             "then have no names afterwards"
                           : "may have destroyed process metadata, of which this recording has no "
                             "copy, so later names may be missing or wrong",
                   counts.doubt->from_ns / kNsPerMs)});
}

void explain_low_totals(const Shortfalls& counts, const wire::Header& header,
                        std::vector<Warning>& warnings) {
  if (counts.lost_in_ring + counts.lost_on_link + counts.damaged_bytes == 0 ||
      std::ranges::count(header.events(), wire::Event::ROLE_ALLOC, &wire::Event::role) == 0) {
    return;
  }
  warnings.push_back({"alloc-totals-low",
                      "allocation totals may be low, by up to the share that was lost; raise -m, "
                      "or copy less with --call-graph dwarf,4096"});
}

void explain_end(const Shortfalls& counts, const Profile& profile, std::vector<Warning>& warnings) {
  if (!counts.end) {
    warnings.push_back(
        {"ends-early", fmt::format("the recording breaks off after {}; this is all it holds",
                                   seconds_text(to_seconds(profile.origin.duration_ns)))});
  } else if (counts.end->exit_code() != 0) {
    warnings.push_back({"command-failed",
                        fmt::format("the command exited with status {}", counts.end->exit_code())});
  } else if (counts.end->has_signal() && counts.end->reason() == wire::End::REASON_TARGET_EXITED) {
    warnings.push_back({"command-failed",
                        fmt::format("the command was ended by signal {}", counts.end->signal())});
  }
  // Where samples were lost, the target is not to blame, and another warning gives the cause.
  const bool lost_some = counts.damaged_bytes + counts.lost_in_ring + counts.lost_on_link > 0;
  if (counts.samples == 0 && counts.end && !lost_some) {
    warnings.push_back({"no-samples",
                        "there are no samples: only CPU time is sampled, and the target used too "
                        "little; record for longer with -d, or faster with -F"});
  }
}

}  // namespace

std::vector<Warning> explain_shortfalls(const Shortfalls& counts, const wire::Header& header,
                                        const Profile& profile) {
  std::vector<Warning> warnings;
  if (!counts.still_running) explain_end(counts, profile, warnings);
  explain_losses(counts, header, warnings);
  explain_damage(counts, warnings);
  explain_low_totals(counts, header, warnings);
  explain_stacks(counts, header, profile, warnings);
  return warnings;
}

}  // namespace flame
