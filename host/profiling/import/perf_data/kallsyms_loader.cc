#include "host/profiling/import/perf_data/kallsyms_loader.h"

#include <algorithm>
#include <charconv>
#include <fstream>
#include <span>

#include "common/base/strings.h"
#include "host/profiling/import/perf_data/build_id_cache.h"
#include "host/support/text.h"

namespace flame::host::perf_data {
namespace {

// kallsyms gives no sizes. A gap longer than any function is unknown memory.
constexpr uint64_t kLongestFunctionBytes = 256 << 10;

struct Line {
  uint64_t address = 0;
  std::string name;
  bool is_function = false;
};

// By module, the kernel's own name being empty; each sorted by address.
std::map<std::string, std::vector<Line>> read_kallsyms(const std::filesystem::path& path) {
  std::map<std::string, std::vector<Line>> modules;
  std::ifstream file(path);
  for (std::string text; std::getline(file, text);) {
    const std::vector<std::string_view> words = base::split(text, " \t[]");
    Line line;
    if (words.size() >= 3) std::from_chars(words[0].begin(), words[0].end(), line.address, 16);
    if (line.address == 0 || words[2].starts_with('$') || words[2].starts_with(".L")) continue;
    line.name = words[2];
    line.is_function =
        words[1].find_first_of("tTwW") == 0 && line.name != "_etext" && line.name != "_einittext";
    modules[std::string(words.size() > 3 ? words[3] : "")].push_back(std::move(line));
  }
  // Of the names for one address the last is used: a function's, with the fewest underscores.
  const auto order = [](const Line& line) {
    return std::tuple(line.address, line.is_function, ~line.name.find_first_not_of('_'));
  };
  for (auto& [name, lines] : modules) std::ranges::stable_sort(lines, {}, order);
  return modules;
}

void name_functions(std::span<const Line> lines, const std::string& module, uint64_t offset,
                    uint64_t end, stacks::Resolver& resolver) {
  for (size_t index = 0; index < lines.size() && lines[index].address < end; ++index) {
    const Line& line = lines[index];
    const uint64_t next = index + 1 < lines.size() ? std::min(lines[index + 1].address, end) : end;
    if (!line.is_function || next == line.address) continue;
    const uint64_t length = std::min(next - line.address, kLongestFunctionBytes);
    resolver.apply(stacks::KsymbolRecord{line.address + offset, length, line.name, module});
  }
}

// "/lib/modules/6.1.0/snd-pcm.ko.xz" or, where perf found no file, "[snd_pcm]". Empty for another
// part of the kernel, such as an entry trampoline.
std::string module_name(std::string_view path) {
  if (path.starts_with('[') && path.ends_with(']'))
    return std::string(path.substr(1, path.size() - 2));
  std::string name(support::file_name_of(path));
  const size_t suffix = name.ends_with(".ko") ? name.size() - 3 : name.rfind(".ko.");
  name.resize(suffix == support::kAbsent ? 0 : suffix);
  std::ranges::replace(name, '-', '_');
  return name;
}

}  // namespace

KallsymsLoader::KallsymsLoader(const Description& description, const binaries::SearchPaths& paths,
                               stacks::Resolver& resolver)
    : paths_(paths), resolver_(resolver) {
  const auto recorded = description.build_ids.find(std::string(kKernelName));
  if (recorded != description.build_ids.end()) image_.build_id = recorded->second;
}

void KallsymsLoader::map(const Mapping& mapping) {
  if (!mapping.path.starts_with(kKernelName)) {
    module_ends_[mapping.start] = mapping.start + mapping.length;
    // Where the kernel hid the addresses, every module is at 0.
    if (std::string name = module_name(mapping.path); !name.empty() && mapping.start != 0) {
      new_modules_.push_back({mapping.start, mapping.length, std::move(name)});
    }
    return;
  }
  kernel_start_ = std::max(mapping.start, mapping.file_offset);
  if (!mapping.build_id.empty()) image_.build_id = mapping.build_id;
  // "[kernel.kallsyms]_text", with that symbol's address for an offset, or 0 if it was hidden.
  image_.anchor_address = mapping.file_offset;
  if (image_.anchor_address != 0) image_.anchor_name = mapping.path.substr(kKernelName.size());
}

void KallsymsLoader::load() {
  for (stacks::KernelModuleMmapRecord& module : std::exchange(new_modules_, {})) {
    // Older versions of perf run the last module up to the end of memory, though on Arm the modules
    // lie below the kernel.
    if (module.start < kernel_start_) {
      module.length = std::min(module.length, kernel_start_ - module.start);
    }
    resolver_.apply(module);
  }
  if (std::exchange(is_loaded_, true)) return;
  stacks::KernelImageRecord image = image_;
  if (image.build_id.empty() && paths_.vmlinux) {
    image.build_id = binaries::ElfFile::open(*paths_.vmlinux)->identity().build_id;
  }
  resolver_.apply(image);
  for (const std::filesystem::path& entry : cache_entries(paths_, image_.build_id)) {
    if (!has_kallsyms_) has_kallsyms_ = load_kallsyms(entry / "kallsyms");
  }
}

// The copy may be from another boot, in which the kernel and each module lay elsewhere.
bool KallsymsLoader::load_kallsyms(const std::filesystem::path& path) {
  auto modules = read_kallsyms(path);
  const std::vector<Line>& kernel = modules[""];
  const auto anchor = std::ranges::find(kernel, image_.anchor_name, &Line::name);
  if (anchor == kernel.end()) return false;
  name_functions(kernel, "", image_.anchor_address - anchor->address, kernel.back().address,
                 resolver_);
  if (image_.anchor_address != anchor->address) return true;
  for (const auto& [name, lines] : modules) {
    const auto first = std::ranges::find_if(lines, &Line::is_function);
    const auto mapped =
        first != lines.end() ? module_ends_.find(first->address) : module_ends_.end();
    if (name.empty() || mapped == module_ends_.end()) continue;
    name_functions(lines, name, 0, mapped->second, resolver_);
  }
  return true;
}

void KallsymsLoader::explain(std::vector<model::Warning>& warnings) const {
  if (!is_loaded_ || has_kallsyms_) return;
  if (image_.build_id.empty() && paths_.vmlinux) {
    warnings.push_back({"symbols-unverified",
                        paths_.vmlinux->string() +
                            " is unverified, since perf.data has no build id for its kernel; "
                            "another build gives wrong names"});
  }
  warnings.push_back(
      {"no-kernel-symbols",
       image_.build_id.empty()
           ? "kernel frames have no names, since perf.data does not identify its kernel; give "
             "--vmlinux, or record with --buildid-mmap"
           : "kernel frames have no names; give --vmlinux, or copy the board's ~/.debug here and "
             "give it with -s"});
}

}  // namespace flame::host::perf_data
