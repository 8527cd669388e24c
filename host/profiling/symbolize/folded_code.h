#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "host/profiling/symbolize/dwarf_functions.h"
#include "host/profiling/symbolize/symbol_table.h"

namespace flame::host::symbolize {

// Different functions that identical code folding has left with one body.
struct Fold {
  struct Member {
    SourceFrame function;
    std::string_view unit_file;  // Empty where unknown.
    bool is_described = false;   // The body's lines and inlined calls in DWARF are this one's.
  };

  // The one that is called, if that can be told.
  const Member* member_for(const Callee& callee) const;

  std::string name;  // "checksum_rx or checksum_tx"
  std::vector<Member> members;
  // GCC has turned the other members' calls in their unit into calls of the described one.
  bool has_redirected_calls = false;
};

// Tells folded functions from the aliases of one function, such as malloc and __libc_malloc.
class FoldedCode {
 public:
  // `dwarf` may be null.
  FoldedCode(const binaries::BinaryFiles& files, SymbolTable& symbols, DwarfFunctions* dwarf);

  // Null if the symbol's code is one function's.
  const Fold* fold_of(const FunctionSymbol& symbol);

 private:
  enum class Linker : uint8_t { kCannotFold, kGold, kLldOrMold };
  using Symbols = std::vector<const FunctionSymbol*>;

  static Linker linker_of(const binaries::BinaryFiles& files);
  Fold find_members(const FunctionSymbol& symbol);
  Fold::Member member_of(const FunctionSymbol& symbol);
  Fold::Member member_of(Dwarf_Die function);
  void add_mangled(const Symbols& symbols, Fold& fold);
  void add_defined(const Symbols& symbols, Dwarf_Die owner, Fold& fold);
  void add_likely(const Symbols& symbols, Fold& fold);
  void add_overlapping(const FunctionSymbol& symbol, Dwarf_Die owner, Fold& fold);
  void add_wrappers(const FunctionSymbol& symbol, Fold& fold);

  const binaries::BinaryFiles& files_;
  SymbolTable& symbols_;
  DwarfFunctions* dwarf_;
  Linker linker_;
  std::unordered_map<const FunctionSymbol*, Fold> folds_;
  // The functions that are nothing but a jump, by its target.
  std::optional<std::unordered_multimap<uint64_t, const FunctionSymbol*>> jumps_;
};

}  // namespace flame::host::symbolize
