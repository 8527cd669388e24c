#include "host/profiling/binaries/binary_finder.h"

#include <algorithm>

#include "common/base/error.h"
#include "host/profiling/binaries/binary_cache.h"
#include "host/profiling/binaries/board_paths.h"
#include "host/profiling/binaries/cache_space.h"
#include "host/profiling/binaries/candidates.h"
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
    candidates.consider_boards(ElfFile::from_memory(binary.image, binary.path),
                               OnMismatch::kReport);
  } catch (const base::Error& failure) {
    candidates.reject(
        {binary.path, std::string("the recording's copy is refused: ") + failure.what()});
  }
}

// Throws Error unless it is the very binary that was profiled.
std::shared_ptr<ElfFile> verified_download(const Candidates& candidates, std::string image) {
  auto file = ElfFile::from_memory(std::move(image), candidates.binary().path);
  if (!file->has_code()) throw base::Error("the download is truncated");
  if (const auto objection = candidates.objection_to(*file)) {
    throw base::Error("the download is another build: " + objection->reason);
  }
  return file;
}

std::string download(const BoardBinary& binary, const BinaryFinder::Fetch& fetch) {
  FetchBuffer buffer(binary.file_bytes);
  std::ostream stream(&buffer);
  stream.exceptions(std::ios::badbit);
  fetch(stream);
  return buffer.take();
}

// An unstripped copy is larger.
bool would_gain_from_board(const Candidates& candidates) {
  return !candidates.has_code() ||
         (!candidates.has_symbols() &&
          candidates.binary().file_bytes > candidates.largest_code_file_bytes());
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
  std::set<const SymbolPath*> search_by_identity(Candidates& candidates);
  void search_cache(Candidates& candidates);
  bool keep_copy(Candidates& candidates, const ElfFile& file) const;
  void ask_board(Candidates& candidates, const Fetch& fetch);
  void keep_copy_of_local_file(Candidates& candidates) const;
  void follow_debug_link(Candidates& candidates) const;
  void ask_servers(Candidates& candidates);
  void find_supplement(Candidates& candidates, ElfFile& file);

  std::vector<SymbolPath> symbol_paths;
  std::vector<SymbolPath> agents;
  std::optional<Root> sysroot;
  std::optional<TreeIndex> sysroot_index;
  std::optional<BinaryCache> cache;
  std::function<void(const std::string&)> on_cache_failure;
  std::optional<fs::path> vmlinux;
  std::optional<Root> host_root;
  std::vector<Root> roots;  // Those two.
  std::optional<Debuginfod> servers;
  uint64_t fetched_bytes = 0;
};

// Returns the -s paths that hold a file of the build.
std::set<const SymbolPath*> BinaryFinder::State::search_by_identity(Candidates& candidates) {
  std::set<const SymbolPath*> matched;
  for (SymbolPath& given : symbol_paths) {
    if (given.search_by_identity(candidates)) matched.insert(&given);
  }
  for (SymbolPath& agent : agents) {
    if (agent.search_by_identity(candidates)) candidates.note_found_in(model::FoundIn::kAgents);
  }
  if (!candidates.binary().image.empty()) consider_image(candidates, candidates.binary());
  if (sysroot) search_sysroot(candidates, *sysroot, sysroot_index);
  if (host_root) search_host_root(candidates, *host_root);
  search_cache(candidates);
  return matched;
}

void BinaryFinder::State::search_cache(Candidates& candidates) {
  if (!cache || (candidates.has_code() && candidates.has_symbols())) return;
  if (auto file = cache->load(candidates.binary())) {
    // A file found in place is better than its own copy, which ends in a checksum.
    if (file->image().size() - sizeof(uint32_t) == candidates.largest_code_file_bytes()) return;
    candidates.consider_boards(std::move(file), OnMismatch::kIgnore);
  } else if (!candidates.has_code()) {
    candidates.tried(cache->root().string(), cache->explain_miss(candidates.binary()));
  }
}

bool BinaryFinder::State::keep_copy(Candidates& candidates, const ElfFile& file) const {
  std::string why = "cannot keep the board's binaries: HOME is not set";
  try {
    if (cache) {
      cache->keep(candidates.binary(), file.image());
      return true;
    }
  } catch (const base::Error& failure) {
    why = failure.what();
    candidates.reject({"the cache", why});
  }
  if (on_cache_failure) on_cache_failure(why);
  return false;
}

void BinaryFinder::State::ask_board(Candidates& candidates, const Fetch& fetch) {
  const BoardBinary& binary = candidates.binary();
  if (!would_gain_from_board(candidates)) return;
  if (!fetch) return candidates.tried("the board", "it can be asked only while recording");
  std::shared_ptr<ElfFile> file;
  try {
    if (binary.file_bytes > kMaxFetchedBytes - fetched_bytes) {
      throw base::Error("its " + support::size_text(binary.file_bytes) +
                        " would exceed the limit of " + support::size_text(kMaxFetchedBytes) +
                        " for all downloads; give it with -s");
    }
    fetched_bytes += binary.file_bytes;
    file = verified_download(candidates, download(binary, fetch));
  } catch (const std::exception& failure) {
    candidates.reject(
        {binary.path, std::string("cannot fetch it from the board: ") + failure.what()});
    return;
  }
  keep_copy(candidates, *file);
  candidates.consider_boards(std::move(file), OnMismatch::kIgnore);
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
    const auto kept = cache->load(binary);
    if (kept && kept->image().size() >= file->image().size()) return;
    if (file->has_code() && !candidates.objection_to(*file)) keep_copy(candidates, *file);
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
  const bool has_dwarf = std::ranges::any_of(candidates.files(), [&](const auto& file) {
    return candidates.is_users(*file) && (file->has_debug_info() || file->missing_supplement());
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
  for (const fs::path& path : paths.agents) {
    try {
      state_->agents.emplace_back(path, std::nullopt);
    } catch (const base::Error&) {
      continue;  // That agent is not installed, so its frames stay unnamed.
    }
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
  cache_limit_bytes();  // A mistyped limit is refused now.
  if (paths.cache) state_->cache.emplace(*paths.cache);
  state_->on_cache_failure = std::move(paths.on_cache_failure);
  use_board(paths.board_id);
}

BinaryFinder::~BinaryFinder() = default;

void BinaryFinder::scan_trees() {
  for (SymbolPath& given : state_->symbol_paths) given.refresh();
}

void BinaryFinder::use_board(const std::string& id) {
  if (state_->cache) state_->cache->use_board(id);
}

void BinaryFinder::use_unattributed_files() {
  if (state_->cache) state_->cache->use_unattributed_files();
}

bool BinaryFinder::needs_boards_copy(const BoardBinary& binary) {
  if (binary.identity.build_id.empty() && binary.code_hash.empty()) return false;
  Candidates candidates(binary, Candidates::Goal::kSymbols);
  state_->search_by_identity(candidates);
  return would_gain_from_board(candidates);
}

bool BinaryFinder::keep_boards_copy(const BoardBinary& binary, std::string_view image) {
  Candidates candidates(binary);
  return state_->keep_copy(candidates, *verified_download(candidates, std::string(image)));
}

FoundBinary BinaryFinder::find(const BoardBinary& binary, const Fetch& fetch) {
  if (binary.identity.build_id.empty() && binary.code_hash.empty()) {
    return {.passed_over = {{"every file", "there is no build id or code hash to check one by"}}};
  }
  State& state = *state_;
  Candidates candidates(binary);
  const std::set<const SymbolPath*> matched = state.search_by_identity(candidates);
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
