#include "host/profiling/symbolize/folded_code.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "host/profiling/binaries/elf_sections.h"
#include "host/profiling/model/shown_name.h"
#include "host/profiling/symbolize/demangle.h"
#include "host/profiling/unwind/architecture.h"

namespace flame::host::symbolize {
namespace {

using Member = Fold::Member;

// A landing pad for indirect branches, and a far jump.
constexpr uint64_t kMaxWrapperBytes = 12;

std::string_view base_name(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

const Definition& definition_of(const Member& member) {
  static const Definition kUnknown;
  return member.function.definition ? *member.function.definition : kUnknown;
}

bool agree(std::string_view a, std::string_view b) {
  return a.empty() || b.empty() || a == b;
}

// Whether the two may be one function, given that a symbol or a declaration says less than DWARF's
// definition. A header's static function is one function in however many units.
bool may_be_same(const Member& a, const Member& b) {
  const Definition& first = definition_of(a);
  const Definition& second = definition_of(b);
  if (a.function.function != b.function.function || !agree(first.parameters, second.parameters))
    return false;
  if (!first.is_local || !second.is_local) return true;
  if (first.line > 0 && second.line > 0)
    return first.line == second.line && base_name(first.file) == base_name(second.file);
  const auto is_from_header = [](const Member& member) {
    return definition_of(member).line > 0 &&
           base_name(definition_of(member).file) != member.unit_file;
  };
  return agree(a.unit_file, b.unit_file) || is_from_header(a) || is_from_header(b);
}

// Thousands of empty functions may be folded into one, so members are found by name.
class MemberSet {
 public:
  explicit MemberSet(Fold& fold) : members_(fold.members) {
    for (size_t index = 0; index < members_.size(); ++index)
      by_name_.emplace(members_[index].function.function, index);
  }

  // Returns the index of the member that it is, or has become.
  size_t add(Member member) {
    constexpr int kMaxCompared = 64;
    auto [at, end] = by_name_.equal_range(member.function.function);
    for (int count = 0; at != end && count < kMaxCompared; ++at, ++count) {
      if (may_be_same(members_[at->second], member)) return at->second;
    }
    by_name_.emplace(member.function.function, members_.size());
    members_.push_back(std::move(member));
    return members_.size() - 1;
  }

 private:
  std::vector<Member>& members_;
  std::multimap<std::string, size_t> by_name_;
};

std::optional<uint64_t> jump_target(const binaries::ElfFile& code, const FunctionSymbol& symbol) {
  const unwind::Architecture* architecture = unwind::find_architecture(code.identity().arch);
  const std::span<const uint8_t> bytes = code.bytes_at(symbol.address);
  if (architecture == nullptr || symbol.bytes > kMaxWrapperBytes || bytes.size() < symbol.bytes)
    return std::nullopt;
  auto* decode = symbol.is_thumb ? architecture->decode_thumb : architecture->decode;
  for (uint64_t at = 0; at < symbol.bytes;) {
    const unwind::Instruction next = decode(bytes.subspan(at), symbol.address + at);
    if (next.flow == unwind::Flow::kJump) return architecture->code_at(next.target);
    if (next.flow != unwind::Flow::kNext && next.flow != unwind::Flow::kPadding) break;
    at += next.bytes;
  }
  return std::nullopt;
}

std::string shared_name(const std::vector<Member>& members) {
  std::map<std::string_view, std::set<std::string_view>> overloads;
  std::map<std::pair<std::string_view, std::string_view>, size_t> uses;
  for (const Member& member : members) {
    overloads[member.function.function].insert(definition_of(member).parameters);
    ++uses[{member.function.function, definition_of(member).parameters}];
  }
  std::vector<std::string> names;
  for (const Member& member : members) {
    const std::string& name = member.function.function;
    const Definition& definition = definition_of(member);
    model::ShownName shown{name};
    if (overloads[name].size() > 1) shown.parameters = definition.parameters;
    if (uses[{name, definition.parameters}] > 1) shown.place = base_name(definition.file);
    names.push_back(shown.text());
  }
  return model::name_of_shared_code(std::move(names));
}

}  // namespace

const Member* Fold::member_for(const Callee& callee) const {
  const Member called{callee.function, callee.unit_file};
  const auto is_called = [&](const Member& member) { return may_be_same(member, called); };
  if (std::ranges::count_if(members, is_called) != 1) return nullptr;
  const Member& member = *std::ranges::find_if(members, is_called);
  return has_redirected_calls && member.is_described && callee.is_defined_nearby ? nullptr
                                                                                 : &member;
}

FoldedCode::FoldedCode(const binaries::BinaryFiles& files, SymbolTable& symbols,
                       DwarfFunctions* dwarf)
    : files_(files), symbols_(symbols), dwarf_(dwarf), linker_(linker_of(files)) {}

// No linker records whether it was asked to fold.
FoldedCode::Linker FoldedCode::linker_of(const binaries::BinaryFiles& files) {
  for (const auto& file : files.all) {
    for (const binaries::Section& section : binaries::sections_of(file->elf())) {
      if (section.name == ".note.gnu.gold-version") return Linker::kGold;
      if (section.name != ".comment") continue;
      const std::span<const uint8_t> bytes = section.bytes();
      const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
      if (text.find("LLD ") != std::string_view::npos ||
          text.find("mold ") != std::string_view::npos)
        return Linker::kLldOrMold;
    }
  }
  return Linker::kCannotFold;
}

Member FoldedCode::member_of(const FunctionSymbol& symbol) {
  const std::string stem(stem_of(symbol.name));
  return {{.function = demangle(std::string(symbol.name)).value_or(stem),
           .definition = symbols_.definition_of(symbol)},
          symbol.file};
}

Member FoldedCode::member_of(Dwarf_Die function) {
  return {dwarf_->describe(function), unit_file_of(declaration_of(function))};
}

// C++ has aliases only among a constructor's or a destructor's variants, which demangle alike.
void FoldedCode::add_mangled(const Symbols& symbols, Fold& fold) {
  Fold by_symbol;
  MemberSet distinct(by_symbol);
  for (const FunctionSymbol* symbol : symbols) distinct.add(member_of(*symbol));
  const bool has_owner = !fold.members.empty();
  const bool owner_is_cxx = has_owner && !definition_of(fold.members[0]).parameters.empty();
  MemberSet members(fold);
  bool owner_has_symbol = false;
  for (Member& member : by_symbol.members) owner_has_symbol |= members.add(std::move(member)) == 0;
  // DWARF spells some names otherwise, as it does a lambda's. One of the symbols is then its own.
  if (has_owner && !owner_has_symbol &&
      (owner_is_cxx || symbols.size() == symbols_.aliases_of(*symbols.front()).size())) {
    fold.members.erase(fold.members.begin());
  }
}

// An alias has no entry in DWARF, while a folded function keeps its own.
void FoldedCode::add_defined(const Symbols& symbols, Dwarf_Die owner, Fold& fold) {
  const bool is_lto = declaration_of(owner).cu != owner.cu && unit_file_of(owner) == "<artificial>";
  const bool may_be_anywhere = linker_ != Linker::kCannotFold || is_lto;
  const Member described = fold.members.front();
  const char* own_symbol = linkage_name_of(owner);
  MemberSet members(fold);
  for (const FunctionSymbol* symbol : symbols) {
    const std::string_view stem = stem_of(symbol->name);
    const Member named = member_of(*symbol);
    if ((own_symbol != nullptr && stem == own_symbol) || may_be_same(described, named)) continue;
    const auto add_from = [&](std::optional<Dwarf_Die> neighbour) {
      for (const Dwarf_Die& entry : dwarf_->defined_as(stem, neighbour)) {
        Member member = member_of(entry);
        // A static function elsewhere may just have the alias's name.
        const Definition& known = definition_of(member);
        if (known.is_local && known.line > 0 && !is_lto && member.unit_file != symbol->file)
          continue;
        members.add(std::move(member));
        return true;
      }
      return false;
    };
    if (!add_from(owner) && may_be_anywhere) add_from(std::nullopt);
  }
}

// Without DWARF there are only habits to go by. A library makes its aliases weak or starts one with
// an underscore, and GCC folds by alias only the static functions of one file.
void FoldedCode::add_likely(const Symbols& symbols, Fold& fold) {
  if (std::ranges::any_of(symbols, [](auto* symbol) { return symbol->name.starts_with('_'); }))
    return;
  std::set<std::string_view> exported;
  for (const FunctionSymbol* symbol : symbols) {
    if (symbol->binding != STB_LOCAL) exported.insert(symbol->name);
  }
  MemberSet members(fold);
  for (const FunctionSymbol* symbol : symbols) {
    const std::string_view name = symbol->name;
    // As open_v2 implements a version of open.
    const bool is_version =
        symbol->binding == STB_LOCAL && exported.contains(name.substr(0, name.rfind('_')));
    if (symbol->binding == STB_WEAK || is_version) continue;
    Member member = member_of(*symbol);
    if (linker_ != Linker::kCannotFold || (definition_of(member).is_local && exported.empty()))
      members.add(std::move(member));
  }
}

// gold drops a folded static function's symbol, but moves its DWARF to the shared code. Nothing
// then says whose lines are whose.
void FoldedCode::add_overlapping(const FunctionSymbol& symbol, Dwarf_Die owner, Fold& fold) {
  // Every unit that uses an inline function claims its code, and reading them all would be slow.
  std::vector<Dwarf_Die> entries = dwarf_->beginning_at(symbol.address, owner);
  if (symbol.binding != STB_WEAK) {
    std::ranges::copy(dwarf_->beginning_at(symbol.address, std::nullopt), back_inserter(entries));
  }
  Fold overlapping;
  MemberSet distinct(overlapping);
  for (const Dwarf_Die& entry : entries) distinct.add(member_of(entry));
  if (overlapping.members.size() < 2) return;
  for (Member& member : fold.members) distinct.add(std::move(member));
  fold = std::move(overlapping);
  for (Member& member : fold.members) member.is_described = false;
}

// A function that needs an address of its own becomes a jump to its twin, with no code in DWARF.
void FoldedCode::add_wrappers(const FunctionSymbol& symbol, Fold& fold) {
  if (!jumps_) {
    jumps_.emplace();
    for (const FunctionSymbol& candidate : symbols_.all()) {
      if (candidate.bytes > kMaxWrapperBytes || !files_.code) continue;
      if (const auto target = jump_target(*files_.code, candidate))
        jumps_->emplace(*target, &candidate);
    }
  }
  MemberSet members(fold);
  for (auto [at, end] = jumps_->equal_range(symbol.address); at != end; ++at) {
    const FunctionSymbol& wrapper = *at->second;
    if (!dwarf_->lost_its_code(stem_of(wrapper.name), wrapper.address)) continue;
    members.add(member_of(wrapper));
    fold.has_redirected_calls = true;
  }
}

Fold FoldedCode::find_members(const FunctionSymbol& symbol) {
  Symbols mangled;
  Symbols plain;
  for (const FunctionSymbol& alias : symbols_.aliases_of(symbol)) {
    if (alias.is_sized_function) (is_mangled(alias.name) ? mangled : plain).push_back(&alias);
  }
  const auto is_same_symbol = [&](const FunctionSymbol& alias) {
    return alias.name == symbol.name && (alias.file.empty() || alias.file == symbol.file);
  };
  const bool has_aliases = !std::ranges::all_of(symbols_.aliases_of(symbol), is_same_symbol);
  const std::optional<Dwarf_Die> owner = dwarf_ ? dwarf_->owner_of(symbol.address) : std::nullopt;

  Fold fold;
  if (owner) fold.members.emplace_back(member_of(*owner)).is_described = true;
  if (has_aliases) {
    // An allocator makes operator delete an alias of free.
    const bool may_alias_c = !plain.empty() && linker_ == Linker::kCannotFold;
    if (!mangled.empty() && !may_alias_c) add_mangled(mangled, fold);
    if (owner && !fold.members.empty()) add_defined(plain, *owner, fold);
    if (!owner || (!dwarf_->is_complete() && fold.members.size() < 2)) add_likely(plain, fold);
  }
  if (owner && linker_ == Linker::kGold) add_overlapping(symbol, *owner, fold);
  if (owner) add_wrappers(symbol, fold);
  if (fold.members.size() < 2) return {};
  fold.name = shared_name(fold.members);
  return fold;
}

const Fold* FoldedCode::fold_of(const FunctionSymbol& symbol) {
  const auto [known, is_new] = folds_.try_emplace(&symbol);
  if (is_new) known->second = find_members(symbol);
  return known->second.members.empty() ? nullptr : &known->second;
}

}  // namespace flame::host::symbolize
