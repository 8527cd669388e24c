#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/elf_identity.h"
#include "host/profiling/binaries/elf_file.h"
#include "host/profiling/model/symbol_status.h"

namespace flame::host::binaries {

// A binary as the board described it. All of it is untrusted.
struct BoardBinary {
  std::string path;
  base::ElfIdentity identity;
  std::string code_hash;  // Raw bytes; only where there is no build id.
  uint64_t file_bytes = 0;
  std::string image;  // The file itself, where the recording carries it.
  // The size of a file of this build whose DWARF, with no split units, gave the recording its
  // names.
  uint64_t sound_debug_file_bytes = 0;
};

struct SearchPaths {
  std::vector<std::filesystem::path> symbols;  // -s: files, or trees to search
  std::optional<std::filesystem::path> sysroot;
  std::optional<std::filesystem::path> cache;  // Keeps binaries fetched from boards.
  // The workstation's own root, tried last: it has the files of a recording made here.
  std::optional<std::filesystem::path> host_root = "/";
  std::optional<std::filesystem::path> vmlinux;
  std::optional<std::filesystem::path> tree_indexes;  // Keeps what was found in each tree.
  std::string debuginfod_urls;                        // Empty: no server is asked.
  std::string board_id;  // As for BinaryFinder::use_board, where it is known from the start.
  std::function<void(const std::string& why)> on_cache_failure;  // May be empty.
  std::vector<std::filesystem::path> agents;  // The host's own agents, and their symbols.
};

struct RejectedFile {
  std::string path;
  std::string reason;  // For another build, it gives both ids.
  bool is_other_build = false;
};

struct FoundBinary {
  BinaryFiles files;
  model::SymbolStatus status = model::SymbolStatus::kMissing;
  std::vector<RejectedFile> rejected;
  // Not errors: redundant copies, and the places that had nothing.
  std::vector<RejectedFile> passed_over;
  std::vector<std::filesystem::path> paths;  // Of all its files on disk, redundant ones included.
  std::vector<std::string> split_dwarf_used;
  model::FoundIn found_in = model::FoundIn::kElsewhere;
};

// A -s path that held none of the binaries asked for.
struct UnusedSymbolPath {
  std::string path;
  bool is_tree = false;
  std::string build_id;  // Of a file; raw bytes, empty if it has none.
};

// Finds the files of a board's binaries by identity, never by name alone.
class BinaryFinder {
 public:
  // Writes the board's copy to the stream, or throws Error.
  using Fetch = std::function<void(std::ostream&)>;

  // Throws Error if a path that the user gave does not exist, or is a file but not ELF.
  explicit BinaryFinder(SearchPaths paths);
  ~BinaryFinder();

  // Scans the -s trees now, instead of at the first miss in their indexes.
  void scan_trees();

  // The cache gives nothing until one of these is called. This one gives the files that one board
  // supplied, and keeps what is fetched among them. The id is from BinaryCache::enrol_board.
  void use_board(const std::string& id);
  // This gives the files that earlier releases cached, for a recording by one of those releases.
  void use_unattributed_files();

  // Whether find() would fetch it. This reads no DWARF where there is a symbol table.
  bool needs_boards_copy(const BoardBinary& binary);
  // Caches a copy that was fetched ahead of find(), and returns whether it could. Throws Error
  // unless it is that binary.
  bool keep_boards_copy(const BoardBinary& binary, std::string_view image);

  // Calls `fetch`, if there is one, only where no file here has the code, or where none has
  // symbols and the board's copy is larger, as an unstripped one is.
  FoundBinary find(const BoardBinary& binary, const Fetch& fetch = {});

  // Seeks the .dwp and .dwo files of a binary built with -gsplit-dwarf, and says in `found` what
  // came of it. This may open many files, so it is left until names are needed. Call it once.
  void find_split_dwarf(const std::string& board_path, FoundBinary& found);

  // "vmlinux" or a module's "NAME.ko", by build id alone, from --vmlinux and -s.
  FoundBinary find_kernel_file(const std::string& name, const std::string& build_id);
  const std::optional<std::filesystem::path>& vmlinux() const;

  std::vector<UnusedSymbolPath> unused_symbol_paths() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace flame::host::binaries
