#include "tests/host/profiling/symbolize/llvm_oracle.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <sstream>

#include "host/profiling/symbolize/demangle.h"
#include "host/profiling/symbolize/elf_tables.h"
#include "host/profiling/symbolize/symbolizer.h"
#include "tests/support/process.h"

namespace flame::test {
namespace {

using Frames = std::vector<host::symbolize::SourceFrame>;

// It prints a function and "file:line:column" for each frame, innermost first, then a blank line.
std::vector<Frames> ask_llvm(const host::binaries::ElfFile& file,
                             const std::vector<uint64_t>& addresses,
                             const std::string& kind_of_name) {
  std::string input;
  for (const uint64_t address : addresses) input += std::to_string(address) + "\n";
  std::istringstream output(output_of(
      {"llvm-symbolizer", "--obj=" + file.name(), "--no-demangle", "--functions=" + kind_of_name},
      {.input = input}));
  std::vector<Frames> answers(addresses.size());
  for (Frames& frames : answers) {
    for (std::string function, place; std::getline(output, function) && !function.empty();) {
      std::getline(output, place);
      place.erase(place.rfind(':'));
      const size_t colon = place.rfind(':');
      const auto line = static_cast<uint32_t>(std::stoul(place.substr(colon + 1)));
      frames.insert(frames.begin(), {function, place.substr(0, colon), line});
    }
  }
  return answers;
}

// LLVM neither qualifies a name that has no linkage name nor chooses among aliases, and it takes
// the outermost linkage name from the symbol table, clone suffix and all.
bool is_same_function(const host::symbolize::SourceFrame& ours, const std::string& short_name,
                      const std::string& linkage_name, bool has_alias) {
  const auto demangled = host::symbolize::demangle(linkage_name);
  if (demangled == ours.function) return true;
  if (demangled && ours.inlined) return false;
  return ours.function == short_name || ours.function.ends_with("::" + short_name) || has_alias;
}

bool is_same_place(const host::symbolize::SourceFrame& ours,
                   const host::symbolize::SourceFrame& theirs) {
  if (ours.line != theirs.line) return false;
  const std::string our_file = std::filesystem::path(ours.file).lexically_normal();
  const std::string their_file = std::filesystem::path(theirs.file).lexically_normal();
  // LLVM 14 repeats a relative compilation directory: ./csu/./csu/init-first.c.
  return ours.line == 0 || our_file == their_file ||
         (ours.file.starts_with("./") && theirs.file.ends_with("/" + ours.file));
}

std::string describe(const Frames& frames) {
  std::string text;
  for (const host::symbolize::SourceFrame& frame : frames) {
    text += " [" + frame.function + " " + frame.file + ":" + std::to_string(frame.line) + "]";
  }
  return text;
}

}  // namespace

std::vector<uint64_t> function_addresses(const host::binaries::ElfFile& file, uint64_t step) {
  std::set<uint64_t> addresses;
  for (const auto& [name, entry] : host::symbolize::static_symbols_of(file)) {
    if (GELF_ST_TYPE(entry.st_info) != STT_FUNC || entry.st_shndx == SHN_UNDEF) continue;
    for (uint64_t at = 0; at < entry.st_size; at += step) addresses.insert(entry.st_value + at);
  }
  return {addresses.begin(), addresses.end()};
}

Agreement compare_with_llvm(const std::shared_ptr<host::binaries::ElfFile>& file,
                            const std::vector<uint64_t>& addresses) {
  const std::vector<Frames> short_answers = ask_llvm(*file, addresses, "short");
  const std::vector<Frames> linkage_answers = ask_llvm(*file, addresses, "linkage");
  std::multimap<std::string_view, GElf_Sym> symbols;
  for (const auto& [name, entry] : host::symbolize::static_symbols_of(*file))
    symbols.emplace(name, entry);
  const auto is_symbol_at = [&](const std::string& name, uint64_t address) {
    const auto [begin, end] = symbols.equal_range(name);
    return name.find('.') == std::string::npos && std::any_of(begin, end, [&](const auto& symbol) {
             return address - symbol.second.st_value < symbol.second.st_size;
           });
  };

  host::symbolize::Symbolizer symbolizer({file, {file}});
  Agreement agreement;
  for (size_t index = 0; index < addresses.size(); ++index) {
    const Frames& theirs = short_answers[index];
    if (theirs.at(0).function == "??") continue;
    const Frames ours = symbolizer.symbolize(addresses[index]);
    bool agrees = ours.size() == theirs.size();
    for (size_t depth = 0; agrees && depth < ours.size(); ++depth) {
      const host::symbolize::SourceFrame& frame = ours[depth];
      agrees =
          frame.inlined == (depth > 0) && is_same_place(frame, theirs[depth]) &&
          is_same_function(frame, theirs[depth].function, linkage_answers[index].at(depth).function,
                           depth == 0 && is_symbol_at(frame.function, addresses[index]));
    }
    ++agreement.compared;
    agreement.with_inlining += theirs.size() > 1 ? 1 : 0;
    if (agrees) continue;
    std::ostringstream text;
    text << "0x" << std::hex << addresses[index] << "\n  ours:" << describe(ours)
         << "\n  LLVM:" << describe(theirs);
    agreement.differences.push_back(text.str());
  }
  return agreement;
}

}  // namespace flame::test
