#include <fmt/format.h>

#include <algorithm>

#include "host/profiling/binaries/split_dwarf.h"
#include "host/profiling/stacks/binary_table.h"
#include "host/profiling/stacks/data_loss.h"
#include "host/profiling/symbolize/debug_info.h"
#include "host/support/text.h"

namespace flame::host::stacks {
namespace {

constexpr size_t kBinariesExplained = 5;

struct UnnamedSamples {
  uint64_t running = 0;   // With the innermost user frame unnamed and in this module.
  uint64_t anywhere = 0;  // A stripped libc has one such frame under every main.
};

std::vector<UnnamedSamples> count_unnamed(const model::Profile& profile,
                                          const std::vector<uint64_t>& samples) {
  std::vector<UnnamedSamples> by_module(profile.modules.size());
  std::vector<model::StackId> last_counted(profile.modules.size(), model::kEmptyStack);
  std::vector<bool> has_unnamed(samples.size());
  for (model::StackId leaf = 1; leaf < samples.size(); ++leaf) {
    const model::StackNode& node = profile.stacks[leaf];
    has_unnamed[leaf] = has_unnamed[node.parent] ||
                        profile.frames[node.frame].kind == model::FunctionKind::kUnnamed;
    if (samples[leaf] == 0) continue;
    bool innermost = true;
    for (model::StackId id = leaf; has_unnamed[id]; id = profile.stacks[id].parent) {
      const model::Frame& frame = profile.frames[profile.stacks[id].frame];
      if (frame.kernel) continue;
      if (frame.kind == model::FunctionKind::kUnnamed &&
          std::exchange(last_counted[frame.module], leaf) != leaf) {
        by_module[frame.module].anywhere += samples[leaf];
        if (innermost) by_module[frame.module].running += samples[leaf];
      }
      innermost = false;
    }
  }
  return by_module;
}

std::string extent(const UnnamedSamples& unnamed, uint64_t samples) {
  if (unnamed.running == 0) {
    return "as callers in " + count_and_share(unnamed.anywhere, samples, "sample");
  }
  return "running in " + count_and_share(unnamed.running, samples, "sample");
}

std::string remedy_for(const BinaryTable::Entry& binary, const model::Origin& origin) {
  if (!binary.rules && origin.format == model::SourceFormat::kPerfData) {
    return "it is code with no file, and perf.data holds no JIT symbols; give the output of perf "
           "script or perf inject --jit, or record with flamehost connect";
  }
  if (!binary.rules) {
    return "it is code with no file; have a JIT write /tmp/perf-PID.map, as node --perf-basic-prof "
           "does";
  }
  if (!binary.unreadable_reason.empty()) {
    return "the agent could not identify it (" + binary.unreadable_reason + ")";
  }
  const std::string& build_id = binary.board.identity.build_id;
  return "give its unstripped copy or debug file with -s" +
         (build_id.empty() ? "" : " (build id " + support::to_hex(build_id) + ")");
}

void explain_other_builds(const BinaryTable::Entry& binary, std::vector<model::Warning>& warnings) {
  if (binary.found->status != model::SymbolStatus::kMismatched) return;
  for (const binaries::RejectedFile& file : binary.found->rejected) {
    if (!file.is_other_build) continue;
    warnings.push_back(
        {"build-mismatch",
         fmt::format(
             "{} is not used to symbolize {}: {}; give the build that the board runs with -s",
             file.path, binary.board.path, file.reason)});
  }
}

// Samples with a frame in a unit of `file` whose functions are in a missing .dwo file.
uint64_t count_without_split_dwarf(const binaries::ElfFile& file, model::ModuleId module,
                                   const model::Profile& profile,
                                   const std::vector<uint64_t>& samples) {
  const symbolize::DebugInfo debug_info(file);
  std::vector<bool> frame_lacks(profile.frames.size());
  for (model::FrameId id = 0; id < frame_lacks.size(); ++id) {
    const model::Frame& frame = profile.frames[id];
    frame_lacks[id] = frame.module == module && debug_info.lacks_split_dwarf(frame.link_address);
  }
  std::vector<bool> stack_lacks(samples.size());
  uint64_t count = 0;
  for (model::StackId id = 1; id < samples.size(); ++id) {
    const model::StackNode& node = profile.stacks[id];
    stack_lacks[id] = stack_lacks[node.parent] || frame_lacks[node.frame];
    if (stack_lacks[id]) count += samples[id];
  }
  return count;
}

void explain_split_dwarf(const BinaryTable::Entry& binary, const model::Profile& profile,
                         const std::vector<uint64_t>& samples_by_stack, uint64_t samples,
                         std::vector<model::Warning>& warnings) {
  const auto& files = binary.found->files.all;
  const auto file = std::ranges::find_if(files, &binaries::ElfFile::has_debug_info);
  if (file == files.end() && binary.stored && binary.stored->lacks_split_dwarf) {
    warnings.push_back({"split-dwarf-missing",
                        binary.board.path +
                            " may lack inlined frames, because .dwo files were missing when its "
                            "names were stored; give it with -s, beside them or its .dwp"});
  }
  if (binary.stored && !binary.may_improve_on_stored) return;
  if (file == files.end() || (*file)->split_dwarf().is_complete()) return;
  const uint64_t count =
      count_without_split_dwarf(**file, binary.module, profile, samples_by_stack);
  if (count == 0) return;
  warnings.push_back({"split-dwarf-missing",
                      fmt::format("{} may lack inlined frames in {}, because {}", binary.board.path,
                                  count_and_share(count, samples, "sample"),
                                  (*file)->split_dwarf().explain_missing()),
                      static_cast<double>(count) / static_cast<double>(samples)});
}

void explain_unused_paths(const binaries::BinaryFinder& finder,
                          std::vector<model::Warning>& warnings) {
  for (const binaries::UnusedSymbolPath& unused : finder.unused_symbol_paths()) {
    const std::string id =
        unused.build_id.empty() ? "" : " (build id " + support::to_hex(unused.build_id) + ")";
    warnings.push_back({"symbols-unused",
                        fmt::format("-s {}{} {} none of the binaries that were sampled; check that "
                                    "it is the build that the board runs",
                                    unused.path, id, unused.is_tree ? "holds" : "is")});
  }
}

}  // namespace

std::vector<model::Warning> explain_symbols(const BinaryTable& binaries,
                                            const model::Profile& profile) {
  std::vector<uint64_t> samples_by_stack(profile.stacks.size());
  uint64_t samples = 0;
  for (const model::Measure& measure : profile.measures) {
    for (const model::StackId stack : measure.stack) ++samples_by_stack[stack];
    samples += measure.size();
  }
  const std::vector<UnnamedSamples> unnamed = count_unnamed(profile, samples_by_stack);

  std::vector<model::Warning> warnings;
  std::vector<const BinaryTable::Entry*> lacking;
  for (const BinaryTable::Entry& binary : binaries.entries()) {
    if (!binary.is_resolved) continue;
    explain_other_builds(binary, warnings);
    // The vDSO's inner functions have no names anywhere that a user could fetch them from.
    if (unnamed[binary.module].anywhere > 0 && binary.board.path != "[vdso]")
      lacking.push_back(&binary);
  }
  // A mismatch has already said why an offered file was of no use.
  if (!lacking.empty() && warnings.empty()) explain_unused_paths(binaries.finder(), warnings);
  for (const BinaryTable::Entry& binary : binaries.entries()) {
    if (binary.is_resolved)
      explain_split_dwarf(binary, profile, samples_by_stack, samples, warnings);
  }

  std::ranges::stable_sort(lacking, std::greater<>(), [&](const auto* binary) {
    return std::pair(unnamed[binary->module].running, unnamed[binary->module].anywhere);
  });

  for (size_t rank = 0; rank < std::min(lacking.size(), kBinariesExplained); ++rank) {
    const BinaryTable::Entry& binary = *lacking[rank];
    warnings.push_back(
        {"symbols-missing",
         fmt::format("{} has unnamed frames, {}; {}", binary.board.path,
                     extent(unnamed[binary.module], samples), remedy_for(binary, profile.origin)),
         std::nullopt, profile.modules[binary.module].path});
  }
  if (lacking.size() > kBinariesExplained) {
    warnings.push_back(
        {"symbols-missing",
         fmt::format("{} more binaries have unnamed frames; flamehost report --modules lists them",
                     lacking.size() - kBinariesExplained)});
  }
  return warnings;
}

}  // namespace flame::host::stacks
