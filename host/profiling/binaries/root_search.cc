#include "host/profiling/binaries/root_search.h"

#include "host/profiling/binaries/board_paths.h"

namespace flame::host::binaries {
namespace {

namespace fs = std::filesystem;
using OnMismatch = Candidates::OnMismatch;

void consider_in_root(Candidates& candidates, const Root& root, const fs::path& path) {
  if (const auto file = resolve_in_root(root.path, path)) candidates.consider(*file, root.if_wrong);
}

void search_usual_places(Candidates& candidates, const Root& root) {
  const std::string& build_id = candidates.binary().identity.build_id;
  if (const fs::path path = path_on_board(candidates.binary().path); path.is_absolute()) {
    search_debug_directories(candidates, root, path.parent_path(), path.filename());
    // Without a build id, a debug file can be judged only once the binary's link to it is known.
    if (!build_id.empty()) {
      search_debug_directories(candidates, root, path.parent_path(), path.filename() += ".debug");
    }
  }
  if (!build_id.empty() && !candidates.has_everything()) {
    consider_in_root(candidates, root, kDebugTree / build_id_path(build_id));
  }
}

// A cross toolchain keeps its libraries at other paths than the board does.
void search_everywhere(Candidates& candidates, TreeIndex& index) {
  index.refresh();
  for (const IndexedFile& file : index.files()) {
    if (candidates.may_match(file.identity)) candidates.consider(file.path, OnMismatch::kIgnore);
  }
  if (candidates.has_code()) return;
  const std::string name = path_on_board(candidates.binary().path).filename();
  for (const IndexedFile& file : index.files()) {
    if (file.name == name) candidates.consider(file.path, OnMismatch::kReport);
  }
}

}  // namespace

void search_debug_directories(Candidates& candidates, const Root& root, const fs::path& directory,
                              const std::string& name) {
  for (const fs::path& spelling : usr_merge_spellings(directory)) {
    for (const fs::path& place :
         {spelling, spelling / ".debug", kDebugTree / spelling.relative_path()}) {
      if (!candidates.has_everything()) consider_in_root(candidates, root, place / name);
    }
  }
}

void search_host_root(Candidates& candidates, const Root& root) {
  const size_t matches = candidates.match_count();
  search_usual_places(candidates, root);
  if (candidates.match_count() > matches) return;
  candidates.tried("this workstation",
                   "it has no file of this build at the board's path or under /usr/lib/debug");
}

void search_sysroot(Candidates& candidates, const Root& root, std::optional<TreeIndex>& index) {
  const size_t matches = candidates.match_count();
  search_usual_places(candidates, root);
  const bool goes_everywhere = index && !candidates.has_code();
  if (goes_everywhere) search_everywhere(candidates, *index);
  if (candidates.match_count() > matches) return;
  candidates.tried("--sysroot " + root.path.string(),
                   std::string("it has no file of this build") +
                       (goes_everywhere ? "" : " at the board's path or under usr/lib/debug"));
}

}  // namespace flame::host::binaries
