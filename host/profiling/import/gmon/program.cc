#include "host/profiling/import/gmon/program.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "common/base/error.h"
#include "host/profiling/binaries/elf_index.h"
#include "host/profiling/symbolize/elf_tables.h"
#include "host/support/text.h"

namespace flame::host::gmon {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kMaxPaddingBytes = 64;
// The C library widens the histogram's range to whole bins.
constexpr uint64_t kRoundingBytes = 4;
constexpr size_t kMaxListed = 5;

bool reaches_end(const base::ElfIdentity& identity, const Histogram& histogram) {
  return std::ranges::any_of(identity.segments, [&](const base::LoadSegment& segment) {
    return segment.executable &&
           histogram.high - segment.link_address < segment.file_bytes + kRoundingBytes;
  });
}

// Why the program cannot have written the file; empty if it can.
std::string objection_to(const Program& program, const File& file) {
  const binaries::ElfFile& elf = *program.files.all.front();
  const size_t address_bytes = gelf_getclass(elf.elf()) == ELFCLASS32 ? 4 : 8;
  if (address_bytes != file.address_bytes) {
    return fmt::format("it is {}-bit, and the profiled program {}-bit", address_bytes * 8,
                       file.address_bytes * 8);
  }
  if (!elf.has_symbol_table()) return "it is stripped";

  const std::vector<symbolize::ElfSymbol> symbols = symbolize::static_symbols_of(elf);
  const auto starts_profiling = [](const symbolize::ElfSymbol& symbol) {
    return symbol.name.ends_with("monstartup");
  };
  if (std::ranges::none_of(symbols, starts_profiling)) return "it was not linked with -pg";

  // The start-up code of -pg profiles up to the linker's etext.
  const Histogram& histogram = file.histograms.front();
  const auto etext = std::ranges::find(symbols, "etext", &symbolize::ElfSymbol::name);
  if (etext != symbols.end() ? histogram.high - etext->entry.st_value >= kRoundingBytes
                             : !reaches_end(elf.identity(), histogram)) {
    return fmt::format("its code does not end at {:#x}, as the profiled program's did",
                       histogram.high);
  }
  for (const Arc& arc : file.arcs) {
    const bool is_in_library = arc.to < histogram.low || arc.to >= histogram.high;
    if (!is_in_library && !program.symbols.find(arc.to)) {
      return fmt::format("it has no function at {:#x}, which was called", arc.to);
    }
  }
  return "";
}

class Search {
 public:
  explicit Search(const File& file) : file_(file) {}

  void look_in(const fs::path& path, const binaries::SearchPaths& paths) {
    if (path.extension() == ".dwp" || path.extension() == ".dwo") return;
    if (std::error_code ignored; !fs::is_directory(path, ignored)) {
      return consider(binaries::ElfFile::open(path), /*was_named=*/true);
    }
    for (const binaries::IndexedFile& indexed :
         binaries::index_tree(path, binaries::Symlinks::kFollow, paths.tree_indexes)) {
      if (!reaches_end(indexed.identity, file_.histograms.front())) continue;
      try {
        consider(binaries::ElfFile::open(indexed.path), /*was_named=*/false);
      } catch (const base::Error&) {
        continue;  // A tree holds all sorts.
      }
    }
  }

  std::unique_ptr<Program> result(const std::string& source) {
    if (fitting_.size() == 1) return std::move(fitting_.begin()->second);
    if (fitting_.empty()) {
      throw base::Error(fmt::format(
          "nothing given with -s wrote {}{}; give the unstripped program of the same build", source,
          objections_.empty() ? "" : " (" + support::joined(objections_, "; ") + ")"));
    }
    std::vector<std::string> names;
    for (const auto& [id, program] : fitting_) {
      if (names.size() < kMaxListed) names.push_back(program->files.all.front()->name());
    }
    throw base::Error(fmt::format(
        "{} has no build id, and {} programs match it ({}); give -s only the one that wrote it",
        source, fitting_.size(), support::joined(names)));
  }

 private:
  void consider(const std::shared_ptr<binaries::ElfFile>& elf, bool was_named) {
    auto program = std::make_unique<Program>(elf);
    if (const std::string objection = objection_to(*program, file_); !objection.empty()) {
      if (was_named) objections_.push_back(elf->name() + ": " + objection);
      return;
    }
    // A build tree has several copies of one build.
    std::string id = elf->identity().build_id;
    if (id.empty()) id = base::read_code_hash(base::read_from_memory(elf->image()));
    std::unique_ptr<Program>& kept = fitting_[id];
    if (!kept || (elf->has_debug_info() && !kept->files.all.front()->has_debug_info())) {
      kept = std::move(program);
    }
  }

  const File& file_;
  std::map<std::string, std::unique_ptr<Program>> fitting_;
  std::vector<std::string> objections_;
};

}  // namespace

Program::Program(const std::shared_ptr<binaries::ElfFile>& elf)
    : files{elf->has_code() ? elf : nullptr, {elf}}, symbols(files) {}

const symbolize::FunctionSymbol* Program::function_at(uint64_t address) const {
  if (const symbolize::FunctionSymbol* function = symbols.find(address)) return function;
  const std::vector<symbolize::FunctionSymbol>& all = symbols.all();
  const auto next = std::ranges::upper_bound(all, address, {}, &symbolize::FunctionSymbol::address);
  if (next == all.begin() || next == all.end()) return nullptr;
  const uint64_t end = std::prev(next)->address + std::prev(next)->bytes;
  return next->address - end < kMaxPaddingBytes ? symbols.find(end - 1) : nullptr;
}

std::unique_ptr<Program> find_program(const std::string& source, const File& file,
                                      const binaries::SearchPaths& paths) {
  if (paths.symbols.empty()) {
    throw base::Error(source +
                      " holds only addresses; give the unstripped -pg program with -s PROGRAM");
  }
  Search search(file);
  for (const fs::path& path : paths.symbols) search.look_in(path, paths);
  return search.result(source);
}

}  // namespace flame::host::gmon
