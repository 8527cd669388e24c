#include "host/profiling/stacks/data_loss.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/options/stack_copy.h"
#include "host/support/units.h"

namespace flame::host::stacks {
namespace {

constexpr size_t kModulesNamed = 3;
constexpr size_t kSpansNamed = 5;
// With fewer, every kernel stack could be one frame deep by chance.
constexpr uint64_t kEnoughKernelStacks = 20;
constexpr uint32_t kSmallerCopyBytes = 8192;
constexpr std::string_view kRestUnread =
    "and the agent could not read the rest before the thread resumed; that needs root, a thread "
    "that is not real-time, no fiber or goroutine, and a low enough rate (-F) for large stacks";

struct TruncationTotal {
  uint64_t stacks = 0;
  std::vector<std::pair<uint64_t, model::ModuleId>> by_module;
};

std::string worst_modules(TruncationTotal total, const model::Profile& profile) {
  std::ranges::sort(total.by_module, std::greater<>());
  std::vector<std::string> names;
  for (const auto& [count, module] : total.by_module) {
    if (names.size() == kModulesNamed) {
      names.emplace_back("others");
      break;
    }
    names.push_back(module == model::kNoModule ? "unmapped memory" : profile.modules[module].path);
  }
  return fmt::to_string(fmt::join(names, ", "));
}

bool all_have_debug_info(const TruncationTotal& total, const model::Profile& profile) {
  return std::ranges::all_of(total.by_module, [&](const auto& entry) {
    return entry.second != model::kNoModule &&
           profile.modules[entry.second].status == model::SymbolStatus::kDebugInfo;
  });
}

model::Warning explain_agreement(const UnwinderAgreement& agreement) {
  return {
      "unwinders-compared",
      fmt::format(
          "of the stacks from libunwind on the board and from the host, {} are the same, {} are "
          "the same until one is truncated, and {} differ; {} callers agree. The host's are shown",
          agreement.same, agreement.same_until_truncated, agreement.differ, agreement.callers)};
}

// Nothing for a truncation that has the same cause and remedy wherever stacks are unwound.
std::optional<model::Warning> explain_board_truncation(TruncationReason reason,
                                                       const std::string& stacks,
                                                       const std::string& modules,
                                                       const SampleConfig& config) {
  if (config.unwind != UnwindSite::kBoard) return std::nullopt;
  switch (reason) {
    case TruncationReason::kNoTableOnBoard:
      return model::Warning{
          "no-unwind-tables",
          fmt::format(
              "{} were truncated where the board's files have no unwind tables ({}); build those "
              "with -fasynchronous-unwind-tables, or record with --unwind host, which needs none",
              stacks, modules)};
    case TruncationReason::kUnwindFailed:
      return model::Warning{"unwind-failed",
                            fmt::format("{} could not be unwound past {} by the tables "
                                        "on the board; record with --unwind host",
                                        stacks, modules)};
    case TruncationReason::kCodeHasNoFile:
      return model::Warning{
          "code-has-no-file",
          fmt::format("{} stopped in code for which the board has no file, such as a "
                      "JIT's, or one that changed ({}); record with --unwind host",
                      stacks, modules)};
    case TruncationReason::kOtherArch:
      return model::Warning{
          "unsupported-architecture",
          stacks +
              " came from programs whose word size is not the agent's, for which only "
              "the sampled function is shown; use an agent of their architecture"};
    default:
      return std::nullopt;
  }
}

model::Warning explain_truncation(TruncationReason reason, const std::string& stacks,
                                  const std::string& modules, bool has_debug_info,
                                  const SampleConfig& config) {
  if (auto warning = explain_board_truncation(reason, stacks, modules, config))
    return *std::move(warning);
  const bool by_frame_pointer = config.call_graph != CallGraphMode::kDwarf;
  const auto arch = config.arch;
  if (!arch::arch_info(arch).has_frame_records && by_frame_pointer &&
      reason == TruncationReason::kUnwindFailed) {
    return {"unwind-failed",
            stacks +
                " were truncated, since the kernel cannot follow the frame pointers of Thumb code "
                "or of modern Arm code; record with --call-graph dwarf"};
  }
  switch (reason) {
    case TruncationReason::kCopyTooSmall:
      if (config.stack_copy_bytes != options::kDefaultStackCopyBytes) {
        return {"stack-copy-too-small",
                fmt::format("{} ran past the {} bytes of stack copied; record without a size in "
                            "--call-graph, which then follows a stack to its end",
                            stacks, config.stack_copy_bytes)};
      }
      return {
          "stack-copy-too-small",
          fmt::format("{} ran past the {} bytes of stack copied, {}; --call-graph dwarf,{} "
                      "copies more",
                      stacks, config.stack_copy_bytes, kRestUnread, options::kMaxStackCopyBytes)};
    case TruncationReason::kCopyCameShort:
      return {"stack-copy-came-short",
              fmt::format("{} ended where the kernel stopped copying, at a stack page that was not "
                          "in memory, {}",
                          stacks, kRestUnread)};
    case TruncationReason::kLostToDamage:
      return {"stacks-lost",
              stacks + " depend on a damaged part of the recording; copy the file again"};
    case TruncationReason::kCodeMissing:
      if (config.is_packed) {
        return {"code-missing",
                fmt::format("{} stopped in code that was missing when the recording was packed "
                            "({}); pack the original again, with --sysroot or -s",
                            stacks, modules)};
      }
      return {"code-missing",
              fmt::format("{} stopped in code that this workstation lacks ({}); give the board's "
                          "files with --sysroot or -s, or record with flamehost connect or "
                          "a plain flameagent record --embed-binaries",
                          stacks, modules)};
    case TruncationReason::kCodeHasNoFile:
      return {"code-has-no-file", stacks +
                                      " stopped in code with no file, such as a JIT's, which can "
                                      "be unwound only if it keeps frame pointers"};
    case TruncationReason::kUnwindFailed:
      return {
          "unwind-failed",
          fmt::format(
              "{} could not be unwound past {}; {}", stacks, modules,
              by_frame_pointer ? "record with --call-graph dwarf, which needs no frame pointers"
              : has_debug_info
                  ? "neither its tables nor its instructions describe the frame, so "
                    "build it with -fasynchronous-unwind-tables, or add CFI directives to assembly"
                  : "give its debug file with -s, or build it with "
                    "-fasynchronous-unwind-tables")};
    case TruncationReason::kImpossibleCaller:
      return {"impossible-caller",
              fmt::format("{} stopped in {}, where the return address follows no call that can "
                          "lead there; the usual causes are assembly with wrong CFI directives, a "
                          "throw, the base of a coroutine's stack, and code patched in memory",
                          stacks, modules)};
    case TruncationReason::kSwitchingStacks:
      return {"switching-stacks",
              stacks +
                  " have no callers because a throw, longjmp or switch of context was "
                  "replacing them; nothing needs to be done"};
    case TruncationReason::kNoVectorLength:
      return {"no-vector-length",
              fmt::format("{} stopped at frames whose size depends on the CPU's vector length "
                          "({}), which the recording does not state; record again with flamehost "
                          "connect",
                          stacks, modules)};
    case TruncationReason::kTooDeep:
      return {"stack-too-deep",
              stacks + " had too many frames and lost the outermost" +
                  (by_frame_pointer ? "; raise kernel.perf_event_max_stack on the board" : "")};
    case TruncationReason::kNoUserStack:
      return {"no-user-stack", stacks + " had no user part, as when a process is in exec"};
    case TruncationReason::kNoCallchain:
      return {"no-stacks",
              stacks + (config.arch == arch::Arch::kUnknown && config.stack_copy_bytes > 0
                            ? " came from an architecture that cannot be unwound"
                            : " came with no callers; for those, use perf record "
                              "--call-graph dwarf")};
    default:
      break;
  }
  const arch::ArchInfo& wide =
      arch::arch_info(arch::arch_info(arch).is_32_bit() ? arch::wider_arch(arch) : arch);
  return {
      "unsupported-architecture",
      fmt::format("{} came from {}-bit programs, for which only the sampled function is shown{}",
                  stacks, arch::arch_info(arch).is_32_bit() ? 64 : 32,
                  wide.has_compat() ? fmt::format("; record with the {} agent", wide.name) : "")};
}

void explain_stacks(const DataLossStats& counts, const SampleConfig& config,
                    const model::Profile& profile, std::vector<model::Warning>& warnings) {
  const auto share_of = [&](uint64_t stacks) {
    return static_cast<double>(stacks) / static_cast<double>(counts.samples);
  };
  std::map<TruncationReason, TruncationTotal> totals;
  for (const auto& [where, count] : counts.truncated_stacks) {
    totals[where.first].stacks += count;
    totals[where.first].by_module.emplace_back(count, where.second);
  }
  for (const auto& [reason, total] : totals) {
    const char* noun = reason == TruncationReason::kNoCallchain ? "sample" : "stack";
    warnings.push_back(explain_truncation(
        reason, count_and_share(total.stacks, counts.samples, noun), worst_modules(total, profile),
        all_have_debug_info(total, profile), config));
    warnings.back().share = share_of(total.stacks);
  }
  if (config.unwind == UnwindSite::kBoth) warnings.push_back(explain_agreement(counts.agreement));
  if (counts.frame_pointer_stacks > 0 && config.call_graph == CallGraphMode::kDwarf) {
    warnings.push_back(
        {"frame-pointer-guess",
         count_and_share(counts.frame_pointer_stacks, counts.samples, "stack") +
             " went through code that could be unwound only by its frame pointer, so a caller may "
             "be missing there; unless it is JIT code, give its binary or debug file with -s",
         share_of(counts.frame_pointer_stacks)});
  }
  if (counts.kernel_stacks >= kEnoughKernelStacks &&
      counts.one_frame_kernel_stacks == counts.kernel_stacks) {
    warnings.push_back({"kernel-callers-missing",
                        "this kernel gives only the innermost frame of its own stacks; it needs "
                        "CONFIG_FRAME_POINTER and, on RISC-V, Linux commit 2b2b574ac587"});
  }
  if (counts.stacks_skipping_a_caller > 0) {
    warnings.push_back({"callers-skipped",
                        count_and_share(counts.stacks_skipping_a_caller, counts.samples, "stack") +
                            " lack a caller that the kernel's frame-pointer walk skipped; "
                            "record with --call-graph dwarf",
                        share_of(counts.stacks_skipping_a_caller)});
  }
}

// -F has no bearing on an event with a period.
std::string how_to_sample_less(const SampleConfig& config) {
  if (config.period == 0) return "lower -F";
  return fmt::format("sample less often, as with -c {}", 10 * config.period);
}

void explain_losses(const DataLossStats& counts, const SampleConfig& config,
                    std::vector<model::Warning>& warnings) {
  const uint64_t produced =
      counts.samples - counts.heap_stacks + counts.lost_in_ring + counts.lost_on_link;
  if (counts.lost_in_ring > 0) {
    warnings.push_back(
        {"lost-in-ring",
         "the kernel dropped " + count_and_share(counts.lost_in_ring, produced, "record") +
             " because its ring buffer was full; " + how_to_sample_less(config) + " or raise -m" +
             (config.stack_copy_bytes > kSmallerCopyBytes
                  ? fmt::format(", or copy less with --call-graph dwarf,{}", kSmallerCopyBytes)
                  : "")});
  }
  if (counts.lost_on_link > 0) {
    const bool sends_stack_copies =
        config.call_graph == CallGraphMode::kDwarf && config.unwind != UnwindSite::kBoard;
    warnings.push_back(
        {"lost-on-link",
         "the agent dropped " + count_and_share(counts.lost_on_link, produced, "sample") +
             " because the link was down or too slow; " + how_to_sample_less(config) +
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
    texts.push_back(
        fmt::format("from {} to {}", support::seconds_text(base::to_seconds(span.from_ns)),
                    span.to_ns ? support::seconds_text(base::to_seconds(*span.to_ns)) : "the end"));
  }
  return fmt::to_string(fmt::join(texts, ", "));
}

void explain_damage(const DataLossStats& counts, std::vector<model::Warning>& warnings) {
  if (counts.damaged_bytes == 0) return;
  warnings.push_back({"damaged", fmt::format("{} bytes of the recording are damaged, so its "
                                             "samples {} may be missing; copy the file again",
                                             counts.damaged_bytes, spans_text(counts.lost_spans))});
  if (!counts.sideband_loss || counts.sideband_loss->samples_before == counts.samples) return;
  const bool is_lost = counts.sideband_loss->is_certain;
  warnings.push_back(
      {"processes-unknown",
       fmt::format("the damage after {} {}; copy the file again, or use only the intact part with "
                   "--time ,{}ms",
                   support::seconds_text(base::to_seconds(counts.sideband_loss->from_ns)),
                   is_lost ? "destroyed process metadata and its copy, so the processes that ran "
                             "then have no names afterwards"
                           : "may have destroyed process metadata, of which this recording has no "
                             "copy, so later names may be missing or wrong",
                   counts.sideband_loss->from_ns / base::kNsPerMs)});
}

void explain_low_totals(const DataLossStats& counts, const SampleConfig& config,
                        std::vector<model::Warning>& warnings) {
  if (counts.lost_in_ring + counts.lost_on_link + counts.damaged_bytes == 0 ||
      !config.has_allocations) {
    return;
  }
  warnings.push_back({"alloc-totals-low",
                      "allocation totals may be low, by up to the share that was lost; raise -m, "
                      "or copy less with --call-graph dwarf,4096"});
}

void explain_end(const DataLossStats& counts, const model::Profile& profile,
                 std::vector<model::Warning>& warnings) {
  if (!counts.has_end) {
    warnings.push_back(
        {"ends-early",
         fmt::format("the recording breaks off after {}; this is all it holds",
                     support::seconds_text(base::to_seconds(profile.origin.duration_ns)))});
  }
  // Where samples were lost, the target is not to blame, and another warning gives the cause.
  const bool lost_some = counts.damaged_bytes + counts.lost_in_ring + counts.lost_on_link > 0;
  if (counts.samples == 0 && counts.has_end && !lost_some) {
    warnings.push_back({"no-samples",
                        "there are no samples: only CPU time is sampled, and the target used too "
                        "little; record for longer with -d, or faster with -F"});
  }
}

}  // namespace

std::string count_and_share(uint64_t count, uint64_t total, std::string_view noun) {
  const double percent = 100.0 * static_cast<double>(count) / static_cast<double>(total);
  return fmt::format("{} {}{} ({})", count, noun, count == 1 ? "" : "s",
                     percent < 0.1 ? "under 0.1%" : fmt::format("{:.1f}%", percent));
}

std::vector<model::Warning> explain_data_loss(const DataLossStats& counts,
                                              const SampleConfig& config,
                                              const model::Profile& profile) {
  std::vector<model::Warning> warnings;
  if (!counts.still_running) explain_end(counts, profile, warnings);
  explain_losses(counts, config, warnings);
  explain_damage(counts, warnings);
  explain_low_totals(counts, config, warnings);
  explain_stacks(counts, config, profile, warnings);
  return warnings;
}

}  // namespace flame::host::stacks
