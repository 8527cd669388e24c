#include "host/profiling/annotate/source_tree.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/base/error.h"
#include "common/base/strings.h"
#include "host/render/labels.h"
#include "host/support/input_file.h"
#include "host/support/output_file.h"
#include "host/support/text.h"
#include "host/support/units.h"

namespace flame::host::annotate {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxFileBytes = 64 << 20;
constexpr size_t kMaxLineColumns = 240;
constexpr size_t kTabColumns = 8;
constexpr std::string_view kSourceExtensions =
    ".c .h .cc .cp .cpp .cxx .c++ .cppm .hh .hpp .hxx .h++ .inc .inl .ipp .tcc .tpp .def .s .sx "
    ".asm .y .yy .l .ll .rl .m .mm .cu .rs .go .zig .d .f .f90 .adb .ads .pas .nim .swift .vala "
    ".pyx";

// Nothing unless `path` is in `directory`.
std::optional<fs::path> path_within(const fs::path& directory, const fs::path& path) {
  fs::path rest = path.lexically_relative(directory);
  if (rest.empty() || *rest.begin() == "..") return std::nullopt;
  return rest;
}

fs::path real_directory(const std::string& directory, std::string_view flag) {
  std::error_code error;
  if (!fs::is_directory(directory, error)) {
    throw base::errno_error(fmt::format("cannot use {} for {}", directory, flag),
                            error ? error.value() : ENOTDIR);
  }
  return fs::canonical(directory);
}

bool looks_like_source(const fs::path& path) {
  const std::string extension = support::lower_case_extension(path);
  if (extension.empty()) return path.string().find("/include/c++/") != std::string::npos;
  return std::ranges::count(base::split(kSourceExtensions, " "), extension) > 0;
}

// The size is the file system's, so that the endless files of /proc, which claim 0, stay shut.
std::string read_text(const fs::path& path) {
  if (!fs::is_regular_file(path)) throw base::Error("it is not a regular file");
  const uintmax_t bytes = fs::file_size(path);
  if (bytes == 0) throw base::Error("it is empty");
  if (bytes > kMaxFileBytes) throw base::Error("it is over " + support::size_text(kMaxFileBytes));
  std::string text = support::read_input_start(path, bytes);
  if (text.find('\0') != std::string::npos) throw base::Error("it is not source text");
  return text;
}

// As a compiler counts them: each ends in LF, CRLF or CR.
std::vector<std::string_view> lines_of(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    lines.push_back(text.substr(0, text.find_first_of("\r\n")));
    text.remove_prefix(lines.back().size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(1, text.size()));
  }
  return lines;
}

std::string shown_line(std::string_view line) {
  line = line.substr(0, line.find_last_not_of(" \t\f") + 1);
  std::string shown;
  while (render::text_columns(shown) <= kMaxLineColumns) {
    const size_t tab = line.find('\t');
    shown += support::printable(line.substr(0, tab));
    if (tab == std::string_view::npos) break;
    shown.append(kTabColumns - render::text_columns(shown) % kTabColumns, ' ');
    line.remove_prefix(tab + 1);
  }
  return render::cut_text(shown, kMaxLineColumns);
}

// The time of a board's file is only that of its copy.
bool is_newer(const fs::path& source, const binaries::ElfFile& binary) {
  std::error_code error;
  const auto built = fs::last_write_time(binary.name(), error);
  return !error && !binary.is_from_board() && fs::last_write_time(source, error) > built;
}

}  // namespace

SourceTree::SourceTree(const SourceFlags& flags, Readers readers)
    : prefix_(flags.prefix), prefix_strip_(flags.prefix_strip), readers_(readers) {
  for (const std::string& map : flags.maps) {
    const size_t equals = map.find('=');
    if (equals == 0 || equals == std::string::npos || equals + 1 == map.size()) {
      throw base::UsageError(fmt::format(
          "--source-map {} is not OLD=NEW, as in --source-map /build/gateway=src/gateway", map));
    }
    const std::string to = map.substr(equals + 1);
    named_directories_.push_back(real_directory(to, "--source-map"));
    moves_.push_back({(fs::path(map.substr(0, equals)) / "").lexically_normal(), to});
  }
  std::ranges::stable_sort(moves_, std::greater{},
                           [](const Move& move) { return move.from.native().size(); });
  if (!prefix_.empty()) named_directories_.push_back(real_directory(prefix_, "--prefix"));
  if (prefix_.empty() && prefix_strip_ > 0)
    throw base::UsageError("--prefix-strip needs --prefix DIR");
}

// The first of the places that the flags lead to that has the file, else the first.
fs::path SourceTree::locate(const fs::path& file) const {
  std::vector<fs::path> places;
  for (const Move& move : moves_) {
    if (const auto rest = path_within(move.from, file)) places.push_back(move.to / *rest);
  }
  if (!prefix_.empty()) {
    fs::path& place = places.emplace_back(prefix_);
    size_t depth = 0;
    for (const fs::path& part : file.relative_path()) {
      if (++depth > prefix_strip_) place /= part;
    }
  }
  // A prefix applies to system headers too, which have not moved.
  if (places.size() == (prefix_.empty() ? 0 : 1)) places.push_back(file);
  std::error_code error;
  const auto found =
      std::ranges::find_if(places, [&](const fs::path& place) { return fs::exists(place, error); });
  return found == places.end() ? places.front() : *found;
}

void SourceTree::check_may_be_shown(const fs::path& real, bool named_by_board) const {
  const bool is_passed_on = readers_ == Readers::kAnyone;
  if ((is_passed_on || named_by_board) && !looks_like_source(real)) {
    throw base::Error("its name is not that of a source file");
  }
  const auto holds_it = [&](const fs::path& directory) {
    return path_within(directory, real).has_value();
  };
  if (is_passed_on && named_by_board && std::ranges::none_of(named_directories_, holds_it)) {
    throw base::Error(
        "only debug data from the board or the recording names it; give your own build with -s, or "
        "the source directory with --source-map");
  }
}

Excerpt SourceTree::excerpt(const std::string& file, const binaries::BinaryFiles& binary,
                            const std::set<uint32_t>& numbers, uint32_t context) const {
  const binaries::ElfFile* debug_file = binary.all.empty() ? nullptr : binary.all.front().get();
  Excerpt excerpt{.path = locate(fs::path(file).lexically_normal())};
  const auto with_warning = [&](const char* code, const std::string& text) {
    excerpt.warning = {code, support::valid_utf8(excerpt.path.string() + " " + text)};
    return excerpt;
  };
  std::error_code error;
  const fs::path real = fs::canonical(excerpt.path, error);
  if (error) {
    return with_warning("source-missing", fmt::format("cannot be read ({}); if the source has "
                                                      "moved, give --source-map OLD=NEW",
                                                      error.message()));
  }
  std::string text;
  try {
    check_may_be_shown(real, debug_file == nullptr || debug_file->is_from_board());
    text = read_text(real);
  } catch (const std::runtime_error& refusal) {
    return with_warning("source-refused", std::string("is left out: ") + refusal.what());
  }

  const std::vector<std::string_view> lines = lines_of(text);
  for (const uint64_t number : numbers) {
    if (number == 0) continue;  // The compiler's own code.
    const uint64_t last = std::min<uint64_t>(number + context, lines.size());
    for (uint64_t at = number > context ? number - context : 1; at <= last; ++at) {
      if (!excerpt.lines.contains(at)) excerpt.lines[at] = shown_line(lines[at - 1]);
    }
  }
  if (!numbers.empty() && *numbers.rbegin() > lines.size()) {
    return with_warning(
        "source-changed",
        fmt::format("has no line {}, so it is not the text that was compiled", *numbers.rbegin()));
  }
  if (debug_file != nullptr && is_newer(real, *debug_file)) {
    return with_warning("source-newer", "is newer than the binary, so its lines may have moved");
  }
  return excerpt;
}

}  // namespace flame::host::annotate
