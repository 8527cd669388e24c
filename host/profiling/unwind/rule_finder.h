#pragma once

#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "host/profiling/unwind/armv7/exidx.h"
#include "host/profiling/unwind/call_reach.h"
#include "host/profiling/unwind/cfi/tables.h"
#include "host/profiling/unwind/code_map.h"
#include "host/profiling/unwind/go_frames.h"

namespace flame::host::unwind {

// Works out one binary's rules, from the best source that has an answer. Addresses are link-time.
class RuleFinder {
 public:
  struct Found {
    Rule rule;
    const Reach* reach = nullptr;
  };

  RuleFinder(const Architecture& architecture, binaries::BinaryFiles files);

  Found find(CodeAddress address);
  // What find() gives, if .eh_frame settles it. Then no symbols or debug data need be read.
  std::optional<Found> find_plain(CodeAddress address);
  Rule find_other(CodeAddress address);
  Rule find_in_helper(ProgramCounter address, uint64_t goes_back_to);

  std::optional<uint64_t> function_start(uint64_t address);

 private:
  std::optional<Rule> unchecked_rule(CodeAddress address) const;
  std::optional<Rule> go_rule(CodeAddress address);
  // Nothing where the instructions must be analysed.
  std::optional<Rule> without_analysis(CodeAddress address, const CfiTable* table) const;
  Rule by_analysis(CodeAddress address);
  std::optional<Rule> indexed_rule(CodeAddress address);
  std::optional<Rule> indexed_rule_ahead(uint64_t address);
  std::optional<Found> with_call(CodeAddress address, Rule rule,
                                 const CallReach::FunctionAround& function_around);
  AddressRange function_around(uint64_t address);
  AddressRange part_around(uint64_t address) const;
  const CodeMap& map_around(uint64_t address);

  binaries::BinaryFiles files_;
  CfiTables tables_;
  ExceptionIndex exception_index_;
  Code code_;
  GoFrames go_frames_{code_, files_.code.get()};
  CallReach reach_{code_};
  std::vector<AddressRange> text_;
  AddressRange all_text_;
  AddressRange plt_;
  AddressRange entry_function_;
  bool is_mapped_in_parts_ = false;
  std::optional<std::vector<uint64_t>> known_starts_;  // Sorted.
  // Both by a range's start and end.
  std::map<std::pair<uint64_t, uint64_t>, CodeMap> maps_;
  std::map<std::pair<uint64_t, uint64_t>, std::vector<uint64_t>> function_starts_;
};

}  // namespace flame::host::unwind
