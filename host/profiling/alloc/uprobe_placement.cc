#include "host/profiling/alloc/uprobe_placement.h"

#include <algorithm>

#include "common/wire/heap_library.h"
#include "host/profiling/alloc/allocators.h"
#include "host/profiling/import/flame/from_wire.h"

namespace flame::host::alloc {
namespace {

wire::TargetBinaries list_binaries(link::AgentLink& link, const wire::StartRecording& start) {
  wire::Request request;
  *request.mutable_list_binaries()->mutable_target() = start;
  return link.ask(request, wire::Reply::kTargetBinaries).target_binaries();
}

bool is_whole_system(const wire::StartRecording& start) {
  return start.whole_system() ||
         (start.pids().empty() && start.process_name().empty() && start.command().empty());
}

// Fetching everything that is mapped could take minutes.
bool is_worth_fetching(const wire::Binary& binary, const wire::StartRecording& start) {
  const std::string name = std::filesystem::path(binary.path()).filename();
  const bool is_program = name.find(".so") == std::string::npos;
  return is_allocator_library(name) || (is_program && !is_whole_system(start));
}

}  // namespace

void place_alloc_uprobes(link::AgentLink& link, const binaries::SearchPaths& paths,
                         wire::StartRecording& start) {
  const wire::TargetBinaries target = list_binaries(link, start);
  if (target.preloads_heap_library()) return;
  wire::AllocRequest& request = *start.mutable_alloc();
  binaries::BinaryFinder finder(paths);
  std::string rejections;
  for (const wire::Binary& binary : target.binaries()) {
    // A 32-bit program passes its arguments otherwise.
    if (binary.arch() != link.hello().board().arch()) continue;
    // The heap library only hands its calls on.
    if (wire::is_heap_library(binary.path())) continue;
    binaries::BinaryFinder::Fetch fetch;
    if (is_worth_fetching(binary, start)) {
      fetch = [&](std::ostream& out) { link.fetch_binary(binary.id(), out); };
    }
    const binaries::FoundBinary found =
        finder.find(flame_file::board_binary_from_wire(binary), fetch);
    add_allocator_uprobes(binary, found.files, request);
    for (const binaries::RejectedFile& file : found.rejected) {
      rejections += "; " + file.path + " was not used: " + file.reason;
    }
  }
  // The agent stops them in this order, so that no block is recorded whose free would be missed.
  const auto begins_request = [](const wire::AllocUprobe* uprobe) {
    return !uprobe->is_return() && uprobe->form() != wire::AllocUprobe::FORM_FREE;
  };
  auto& uprobes = *request.mutable_uprobes();
  std::stable_partition(uprobes.pointer_begin(), uprobes.pointer_end(), begins_request);
  if (!uprobes.empty() && begins_request(&uprobes[0])) return;
  if (!request.caveats().empty()) {
    throw base::Error("--alloc has nowhere to place uprobes: " + request.caveats(0) +
                      "; a dynamically linked program needs none if it is started with `-- "
                      "COMMAND` or as `flameagent preload -- COMMAND`");
  }
  throw base::Error(
      "--alloc found no malloc or operator new in the target's " +
      std::string(arch::arch_name(flame_file::arch_from_wire(link.hello().board().arch()))) +
      " code; if it is a stripped "
      "static program, give the unstripped build with -s, or else use -e page-faults" +
      rejections);
}

}  // namespace flame::host::alloc
