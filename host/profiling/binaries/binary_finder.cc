#include "host/profiling/binaries/binary_finder.h"

#include <algorithm>

#include "common/base/error.h"
#include "host/profiling/binaries/board_paths.h"
#include "host/profiling/binaries/candidates.h"
#include "host/profiling/binaries/checked_file.h"
#include "host/profiling/binaries/debuginfod.h"
#include "host/profiling/binaries/fetch_buffer.h"
#include "host/profiling/binaries/root_search.h"
#include "host/profiling/binaries/split_dwarf.h"
#include "host/profiling/binaries/symbol_paths.h"
#include "host/support/text.h"
#include "host/support/units.h"

namespace flame::host::binaries {
namespace {

namespace fs = std::filesystem;
using OnMismatch = Candidates::OnMismatch;

void consider_image(Candidates& candidates, const BoardBinary& binary) {
  try {
    candidates.consider(ElfFile::from_memory(binary.image, binary.path), OnMismatch::kReport);
  } catch (const base::Error& failure) {
    candidates.reject(
        {binary.path, std::string("the recording's copy is refused: ") + failure.what()});
  }
}

// Throws Error unless it gets the very binary that was profiled.
std::shared_ptr<ElfFile> fetch_verified(const Candidates& candidates, const BoardBinary& binary,
                                        const BinaryFinder::Fetch& fetch) {
  FetchBuffer buffer(binary.file_bytes);
  std::ostream stream(&buffer);
  stream.exceptions(std::ios::badbit);
  fetch(stream);
  auto file = ElfFile::from_memory(buffer.take(), binary.path);
  if (!file->has_code()) throw base::Error("the download is truncated");
  if (const auto objection = candidates.objection_to(*file)) {
    throw base::Error("the download is another build: " + objection->reason);
  }
  return file;
}

// A cache entry is the file followed by its CRC-32, since a build id says
// nothing of damage elsewhere in the file. It is named by identity alone, never by a board's path.
fs::path entry_path(const fs::path& cache, const BoardBinary& binary) {
  constexpr size_t kMaxKeyBytes = 64;
  const bool has_id = !binary.identity.build_id.empty();
  const std::string_view key = has_id ? binary.identity.build_id : binary.code_hash;
  return cache /
         (std::string(arch::arch_name(binary.identity.arch)) + (has_id ? "-id-" : "-code-") +
          support::to_hex(key.substr(0, kMaxKeyBytes)) + ".v1");
}

// Null if the entry is absent or damaged.
std::shared_ptr<ElfFile> load_cached(const fs::path& cache, const BoardBinary& binary) {
  try {
    auto file = ElfFile::open(entry_path(cache, binary));
    file->mark_as_from_board();
    return checked_content(file->image()) ? file : nullptr;
  } catch (const base::Error&) {
    return nullptr;
  }
}

void keep_copy(Candidates& candidates, const fs::path& cache, const ElfFile& file) {
  try {
    write_checked_file(entry_path(cache, candidates.binary()), file.image(),
                       "cannot cache the board's copy for later reports");
  } catch (const base::Error& failure) {
    candidates.reject({cache.string(), failure.what()});
  }
}

void consider_served(Candidates& candidates, Debuginfod& servers, Debuginfod::Kind kind) {
  const std::string place = kind == Debuginfod::Kind::kDebugFile ? "debuginfod, for the debug file"
                                                                 : "debuginfod, for the program";
  fs::path path;
  try {
    path = servers.fetch(kind, candidates.binary().identity.build_id);
    auto file = ElfFile::open(path);
    file->mark_as_from_board();  // The source paths in it deserve no more trust.
    if (const auto objection = candidates.objection_to(*file)) {
      throw base::Error("the download was refused: " + objection->reason);
    }
    candidates.consider(std::move(file), OnMismatch::kIgnore);
  } catch (const base::Error& failure) {
    candidates.tried(place, failure.what());
    std::error_code ignored;
    fs::remove(path, ignored);  // Or the library would answer with it from now on.
  }
}

}  // namespace

struct BinaryFinder::State {
  void search_cache(Candidates& candidates) const;
  void ask_board(Candidates& candidates, const Fetch& fetch);
  void keep_copy_of_local_file(Candidates& candidates) const;
  void follow_debug_link(Candidates& candidates) const;
  void ask_servers(Candidates& candidates);
  void find_supplement(Candidates& candidates, ElfFile& file);

  std::vector<SymbolPath> symbol_paths;
  std::optional<Root> sysroot;
  std::optional<TreeIndex> sysroot_index;
  std::optional<fs::path> cache;
  std::optional<fs::path> vmlinux;
  std::optional<Root> host_root;
  std::vector<Root> roots;  // Those two.
  std::optional<Debuginfod> servers;
  uint64_t fetched_bytes = 0;
};

void BinaryFinder::State::search_cache(Candidates& candidates) const {
  if (!cache || candidates.has_everything()) return;
  if (auto file = load_cached(*cache, candidates.binary())) {
    // A file found in place is better than its own copy, which ends in a checksum.
    if (file->image().size() - sizeof(uint32_t) == candidates.largest_code_file_bytes()) return;
    candidates.consider(std::move(file), OnMismatch::kIgnore);
  } else if (!candidates.has_code()) {
    candidates.tried(cache->string(), "no copy was cached by an earlier run");
  }
}

void BinaryFinder::State::ask_board(Candidates& candidates, const Fetch& fetch) {
  const BoardBinary& binary = candidates.binary();
  const bool may_have_symbols =
      !candidates.has_symbols() && binary.file_bytes > candidates.largest_code_file_bytes();
  if (candidates.has_code() && !may_have_symbols) return;
  if (!fetch) return candidates.tried("the board", "it can be asked only while recording");
  std::shared_ptr<ElfFile> file;
  try {
    if (binary.file_bytes > kMaxFetchedBytes - fetched_bytes) {
      throw base::Error("its " + support::size_text(binary.file_bytes) +
                        " would exceed the limit of " + support::size_text(kMaxFetchedBytes) +
                        " for all downloads; give it with -s");
    }
    fetched_bytes += binary.file_bytes;
    file = fetch_verified(candidates, binary, fetch);
  } catch (const std::exception& failure) {
    candidates.reject(
        {binary.path, std::string("cannot fetch it from the board: ") + failure.what()});
    return;
  }
  if (cache) keep_copy(candidates, *cache, *file);
  candidates.consider(std::move(file), OnMismatch::kIgnore);
}

// What is recorded on the workstation is found in place, but only until the next build.
void BinaryFinder::State::keep_copy_of_local_file(Candidates& candidates) const {
  constexpr uint64_t kMaxKeptBytes = 128 << 20;
  const BoardBinary& binary = candidates.binary();
  if (!cache || !host_root || binary.file_bytes > kMaxKeptBytes) return;
  const auto path = resolve_in_root(host_root->path, path_on_board(binary.path));
  std::error_code error;
  if (!path || !candidates.paths().contains(fs::canonical(*path, error))) return;
  try {
    const auto file = ElfFile::open(*path);  // Afresh: reading DWARF alters the image.
    if (file->image().size() > kMaxKeptBytes) return;
    const auto kept = load_cached(*cache, binary);
    if (kept && kept->image().size() >= file->image().size()) return;
    if (file->has_code() && !candidates.objection_to(*file)) keep_copy(candidates, *cache, *file);
  } catch (const base::Error& failure) {
    candidates.reject({path->string(), failure.what()});
  }
}

void BinaryFinder::State::follow_debug_link(Candidates& candidates) const {
  const auto link = candidates.debug_link();
  if (!link || candidates.has_everything()) return;
  for (const fs::path& file : std::set(candidates.paths())) {
    for (const fs::path& directory : {file.parent_path(), file.parent_path() / ".debug"}) {
      candidates.consider(directory / link->name, OnMismatch::kReport);
    }
  }
  if (const fs::path path = path_on_board(candidates.binary().path); path.is_absolute()) {
    for (const Root& root : roots)
      search_debug_directories(candidates, root, path.parent_path(), link->name);
  }
}

void BinaryFinder::State::ask_servers(Candidates& candidates) {
  if (!servers) return;
  if (candidates.binary().identity.build_id.empty()) {
    return candidates.tried("debuginfod", "it cannot be asked without a build id");
  }
  const bool has_dwarf = std::ranges::any_of(candidates.files(), [](const auto& file) {
    return file->has_debug_info() || file->missing_supplement();
  });
  if (!has_dwarf) consider_served(candidates, *servers, Debuginfod::Kind::kDebugFile);
  if (!candidates.has_code()) consider_served(candidates, *servers, Debuginfod::Kind::kProgram);
}

void BinaryFinder::State::find_supplement(Candidates& candidates, ElfFile& file) {
  const auto wanted = file.missing_supplement();
  if (!wanted) return;
  const auto offer_from = [&](const fs::path& root) {
    const fs::path by_id = build_id_path(wanted->build_id);
    const fs::path path = wanted->path;
    for (const fs::path& place :
         {path, path.lexically_relative(kDebugTree), by_id, kDebugTree / by_id}) {
      if (const auto found = resolve_in_root(root, place)) file.offer_supplement(*found);
    }
  };
  for (const fs::path& path : candidates.paths())
    file.offer_supplement(path.parent_path() / wanted->path);
  for (const SymbolPath& given : symbol_paths) offer_from(given.path());
  for (const Root& root : roots) offer_from(root.path);
  for (SymbolPath& given : symbol_paths) given.offer_supplement(file);
  try {
    if (servers && file.missing_supplement()) {
      file.offer_supplement(servers->fetch(Debuginfod::Kind::kDebugFile, wanted->build_id));
    }
  } catch (const base::Error& failure) {
    candidates.tried("debuginfod, for the dwz file", failure.what());
  }
  if (file.missing_supplement()) {
    candidates.reject({file.name(), "its DWARF needs the dwz file " + wanted->path +
                                        " with build id " + support::to_hex(wanted->build_id) +
                                        ", which was not found"});
  }
}

BinaryFinder::BinaryFinder(SearchPaths paths) : state_(std::make_unique<State>()) {
  if (!paths.debuginfod_urls.empty()) state_->servers.emplace(paths.debuginfod_urls);
  for (const fs::path& path : paths.symbols) {
    state_->symbol_paths.emplace_back(path, paths.tree_indexes);
  }
  if (paths.sysroot) {
    if (std::error_code error; !fs::is_directory(*paths.sysroot, error)) {
      throw base::errno_error("cannot use " + paths.sysroot->string() + " as the sysroot",
                              error ? error.value() : ENOTDIR);
    }
    state_->sysroot = state_->roots.emplace_back(Root{*paths.sysroot, OnMismatch::kReport});
    if (std::error_code error; !fs::equivalent(*paths.sysroot, "/", error)) {
      state_->sysroot_index.emplace(*paths.sysroot, Symlinks::kSkip, paths.tree_indexes);
    }
  }
  if (paths.host_root) {
    state_->host_root = state_->roots.emplace_back(Root{*paths.host_root, OnMismatch::kIgnore});
  }
  if (paths.vmlinux) check_vmlinux(*paths.vmlinux);
  state_->vmlinux = std::move(paths.vmlinux);
  state_->cache = std::move(paths.cache);
}

BinaryFinder::~BinaryFinder() = default;

void BinaryFinder::scan_trees() {
  for (SymbolPath& given : state_->symbol_paths) given.refresh();
}

FoundBinary BinaryFinder::find(const BoardBinary& binary, const Fetch& fetch) {
  if (binary.identity.build_id.empty() && binary.code_hash.empty()) {
    return {.passed_over = {{"every file", "there is no build id or code hash to check one by"}}};
  }
  State& state = *state_;
  Candidates candidates(binary);
  std::set<const SymbolPath*> matched;
  for (SymbolPath& given : state.symbol_paths) {
    if (given.search_by_identity(candidates)) matched.insert(&given);
  }
  if (!binary.image.empty()) consider_image(candidates, binary);
  if (state.sysroot) search_sysroot(candidates, *state.sysroot, state.sysroot_index);
  if (state.host_root) search_host_root(candidates, *state.host_root);
  state.search_cache(candidates);
  state.ask_board(candidates, fetch);
  if (fetch) state.keep_copy_of_local_file(candidates);

  for (SymbolPath& given : state.symbol_paths) {
    if (!given.search_by_name(candidates) && !matched.contains(&given)) {
      given.explain_miss(candidates);
    }
  }
  state.follow_debug_link(candidates);
  state.ask_servers(candidates);
  for (const auto& file : candidates.files()) state.find_supplement(candidates, *file);
  candidates.add_mini_debug_info();
  return candidates.result();
}

void BinaryFinder::find_split_dwarf(const std::string& board_path, FoundBinary& found) {
  const auto file = std::ranges::find_if(found.files.all, &ElfFile::has_debug_info);
  if (file == found.files.all.end()) return;
  SplitDwarf& split = (*file)->split_dwarf();
  const fs::path on_board = path_on_board(board_path);
  for (const fs::path& path : found.paths) split.search_beside(path);
  for (const Root& root : state_->roots) {
    for (const fs::path& spelling : usr_merge_spellings(on_board.parent_path())) {
      for (const fs::path& directory : {spelling, kDebugTree / spelling.relative_path()}) {
        if (split.is_complete()) break;
        if (const auto real = resolve_in_root(root.path, directory))
          split.search_beside(*real / on_board.filename());
      }
    }
  }
  for (SymbolPath& given : state_->symbol_paths) given.search_split_dwarf(split, on_board);
  split.describe(found);
}

FoundBinary BinaryFinder::find_kernel_file(const std::string& name, const std::string& build_id) {
  KernelCandidates candidates(name, build_id);
  if (name == "vmlinux" && state_->vmlinux) candidates.consider(*state_->vmlinux);
  for (SymbolPath& given : state_->symbol_paths) given.search_kernel_file(candidates);
  FoundBinary found = candidates.result();
  find_split_dwarf(name, found);
  return found;
}

const std::optional<fs::path>& BinaryFinder::vmlinux() const {
  return state_->vmlinux;
}

std::vector<UnusedSymbolPath> BinaryFinder::unused_symbol_paths() const {
  std::vector<UnusedSymbolPath> unused;
  for (const SymbolPath& given : state_->symbol_paths) {
    if (auto path = given.if_unused()) unused.push_back(*std::move(path));
  }
  return unused;
}

}  // namespace flame::host::binaries
