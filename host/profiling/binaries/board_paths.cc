#include "host/profiling/binaries/board_paths.h"

#include <algorithm>
#include <array>
#include <climits>
#include <deque>

#include "host/support/text.h"

namespace flame::host::binaries {

namespace fs = std::filesystem;

std::optional<fs::path> resolve_in_root(const fs::path& root, const fs::path& path) {
  constexpr int kMaxLinks = 40;  // As the kernel has it.
  std::deque<fs::path> pending(path.begin(), path.end());
  fs::path inside;
  for (int links = 0; !pending.empty();) {
    const fs::path part = std::move(pending.front());
    pending.pop_front();
    if (part.has_root_directory()) {
      inside.clear();
    } else if (part == "..") {
      inside = inside.parent_path();
    } else if (!part.empty() && part != ".") {
      if (part.native().find('\0') != std::string::npos) return std::nullopt;
      std::error_code error;
      const fs::file_status status = fs::symlink_status(root / inside / part, error);
      if (!fs::exists(status)) return std::nullopt;
      if (!fs::is_symlink(status)) {
        inside /= part;
        continue;
      }
      const fs::path target = fs::read_symlink(root / inside / part, error);
      if (error || ++links > kMaxLinks) return std::nullopt;
      pending.insert(pending.begin(), target.begin(), target.end());
    }
  }
  return root / inside;
}

fs::path path_on_board(std::string_view mapped_path) {
  constexpr std::string_view kDeleted = " (deleted)";
  if (mapped_path.ends_with(kDeleted)) mapped_path.remove_suffix(kDeleted.size());
  return mapped_path.substr(0, PATH_MAX);
}

std::vector<fs::path> usr_merge_spellings(const fs::path& directory) {
  const std::string& text = directory.native();
  constexpr std::string_view kUsr = "/usr";
  return {directory,
          text.starts_with("/usr/") ? text.substr(kUsr.size()) : std::string(kUsr) + text};
}

fs::path build_id_path(std::string_view build_id) {
  const std::string hex = support::to_hex(build_id);
  const size_t split = std::min<size_t>(2, hex.size());
  return fs::path(".build-id") / hex.substr(0, split) / (hex.substr(split) + ".debug");
}

std::string_view unpadded_build_id(std::string_view build_id) {
  constexpr size_t kPaddedBytes = 20;
  // Linkers make ids of 8, 16 or 20 bytes, and one in 256 ends in a zero byte of its own.
  constexpr std::string_view kPadding("\0\0\0\0", 4);
  if (build_id.size() < kPaddedBytes) return build_id;
  while (build_id.ends_with(kPadding)) build_id.remove_suffix(kPadding.size());
  return build_id;
}

std::string_view program_stem(std::string_view file_name) {
  static constexpr std::array<std::string_view, 8> kMarks = {
      "debug", "dbg", "unstripped", "stripped", "sym", "syms", "full", "elf"};
  if (const size_t version = file_name.find(".so."); version != std::string_view::npos) {
    return file_name.substr(0, version + std::string_view(".so").size());
  }
  for (;;) {
    const size_t mark = file_name.find_last_of(".-_");
    if (mark == std::string_view::npos || mark == 0 ||
        std::ranges::count(kMarks, file_name.substr(mark + 1)) == 0) {
      return file_name;
    }
    file_name = file_name.substr(0, mark);
  }
}

}  // namespace flame::host::binaries
