#pragma once

#include <cstdint>
#include <string_view>

namespace flame::host::model {

enum class SymbolStatus : uint8_t {
  kDebugInfo,   // Functions, inlined frames and lines.
  kSymbols,     // A symbol table: functions only.
  kStripped,    // The code, and at most its exported names.
  kMismatched,  // No symbols, but a file of its name from another build was offered.
  kMissing,     // Not even the code.
};

constexpr std::string_view name_of(SymbolStatus status) {
  constexpr std::string_view kNames[] = {"debug-info", "symbols", "stripped", "mismatched",
                                         "missing"};
  return kNames[static_cast<size_t>(status)];
}

// Where a binary's files were, which tells whose code it is. AnalyzedBinary has the same numbers.
enum class FoundIn : uint8_t {
  kElsewhere = 0,   // Or nowhere. A root file system that -s names holds everybody's code.
  kSymbolPath = 1,  // In a file or a build tree that -s named.
  kAgents = 2,      // It is one of the agents that are installed with the host.
};

}  // namespace flame::host::model
