#include "host/profiling/unwind/function_starts.h"

#include <algorithm>

#include "host/profiling/unwind/analysis.h"
#include "host/profiling/unwind/path_rules.h"
#include "host/profiling/unwind/path_walker.h"

namespace flame::host::unwind {
namespace {

struct Jump {
  uint64_t from = 0;
  uint64_t to = 0;
  bool is_conditional = false;
};

struct Layout {
  std::vector<uint64_t> islands;  // Code that the instruction before it does not run into.
  std::vector<Jump> jumps;        // Within the range.
  std::vector<uint64_t> indirect_jumps;
};

Layout read_layout(const Code& code, const CodeMap& map, AddressRange range) {
  Layout layout;
  bool is_cut_off = true;
  uint64_t conditional_end = 0;
  code.for_each_instruction(range, [&](uint64_t address, const Instruction& instruction) {
    const Flow flow = instruction.flow;
    const bool is_filler = flow == Flow::kPadding || flow == Flow::kStop;
    if (is_cut_off && (!is_filler || address == range.start)) layout.islands.push_back(address);
    if (instruction.may_skip_bytes != 0) conditional_end = address + instruction.may_skip_bytes;
    const bool is_conditional = flow == Flow::kBranch || address < conditional_end;
    if ((flow == Flow::kJump || flow == Flow::kBranch) && range.contains(instruction.target))
      layout.jumps.push_back({address, instruction.target, is_conditional});
    if (flow == Flow::kIndirectJump) layout.indirect_jumps.push_back(address);
    if (flow == Flow::kPadding && address != range.start) return;
    const bool ends = instruction.is_call() ? !map.returns(instruction, address + instruction.bytes)
                                            : flow == Flow::kJump || flow == Flow::kIndirectJump ||
                                                  flow == Flow::kReturn || flow == Flow::kStop;
    is_cut_off = ends && !is_conditional;
  });
  return layout;
}

// A jump to an island may be a tail call. Any other stays in its function, with all that it spans.
std::vector<AddressRange> spans_of(const Layout& layout) {
  std::vector<AddressRange> spans;
  for (const Jump& jump : layout.jumps) {
    if (jump.is_conditional || !std::ranges::binary_search(layout.islands, jump.to))
      spans.push_back({std::min(jump.from, jump.to), std::max(jump.from, jump.to)});
  }
  std::ranges::sort(spans, {}, &AddressRange::start);
  return spans;
}

uint64_t last_case(const Code& code, AddressRange range) {
  uint64_t last = 0;
  walk_paths(code, CodeMap(range), {range.start, AbstractState(code.architecture, kAllRegisters)},
             {.at_case = [&](uint64_t target) { last = std::max(last, target); }});
  return last;
}

}  // namespace

std::vector<uint64_t> find_function_starts(const Code& code, const CodeMap& map,
                                           AddressRange range) {
  const Layout layout = read_layout(code, map, range);
  const std::vector<AddressRange> spans = spans_of(layout);
  auto span = spans.begin();
  auto indirect = layout.indirect_jumps.begin();
  std::vector<uint64_t> starts;
  uint64_t covered_until = 0;
  bool knows_cases = false;
  for (const uint64_t island : layout.islands) {
    for (; span != spans.end() && span->start < island; ++span)
      covered_until = std::max(covered_until, span->end);
    for (; indirect != layout.indirect_jumps.end() && *indirect < island; ++indirect) {
      if (starts.empty() || std::exchange(knows_cases, true)) continue;
      covered_until = std::max(covered_until, last_case(code, {starts.back(), range.end}));
    }
    if (!starts.empty()) {
      if (island <= covered_until) continue;
      // Code that already has a frame belongs to the function before it.
      const std::optional<Rule> rule = analyze(code, map, ProgramCounter{island});
      if (rule && !is_entry_rule(code.architecture, *rule)) continue;
    }
    starts.push_back(island);
    knows_cases = false;
  }
  return starts;
}

}  // namespace flame::host::unwind
