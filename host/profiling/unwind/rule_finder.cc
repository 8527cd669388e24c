#include "host/profiling/unwind/rule_finder.h"

#include <algorithm>
#include <utility>

#include "host/profiling/unwind/analysis.h"
#include "host/profiling/unwind/armv7/throw_wrapper.h"
#include "host/profiling/unwind/elf_layout.h"
#include "host/profiling/unwind/function_starts.h"
#include "host/profiling/unwind/lazy_binding.h"
#include "host/profiling/unwind/path_rules.h"
#include "host/profiling/unwind/path_walker.h"
#include "host/profiling/unwind/special_frames.h"
#include "host/profiling/unwind/table_check.h"
#include "host/profiling/unwind/vector_length.h"

namespace flame::host::unwind {
namespace {

// A sweep takes some 20 ms for each mebibyte. Where tables cover most of a large file, the few
// callers that it would find for the rest are not worth that. Nor are any in a browser's code.
constexpr uint64_t kMaxBytesMappedWhole = 2 << 20;
constexpr uint64_t kMaxBytesInOneMap = 16 << 20;
// Beyond that, the map for a page of code begins early enough for most functions' prologues.
constexpr uint64_t kPageBytes = 4096;
constexpr uint64_t kBytesBeforePage = 8192;
constexpr uint64_t kBytesAfterPage = 1024;

// Fills in what follows from the rest of a rule.
Rule completed(const Architecture& architecture, Rule rule) {
  rule.needs_vector_length = vector_eighths_in(rule.cfa_offset) != 0 ||
                             std::ranges::any_of(rule.saved, [](const SavedRegister& saved) {
                               return vector_eighths_in(saved.operand) != 0;
                             });
  const SavedRegister* link = rule.find(architecture.link);
  const SavedRegister* fp = rule.find(architecture.fp);
  const auto is_in_frame = [](const SavedRegister& saved) {
    return saved.place == SavedRegister::Place::kStack && saved.operand < 0 &&
           saved.operand > -kMaxFrameBytes;
  };
  const bool is_common =
      rule.kind == Rule::Kind::kCall && !rule.cfa_is_expression && !rule.needs_vector_length &&
      (rule.cfa_register == architecture.sp || rule.cfa_register == architecture.fp) &&
      rule.return_register == architecture.link && link != nullptr &&
      std::ranges::all_of(rule.saved, is_in_frame);
  if (is_common) {
    rule.link_slot = static_cast<int32_t>(link->operand);
    rule.fp_slot = fp != nullptr ? static_cast<int32_t>(fp->operand) : 0;
  }
  return rule;
}

}  // namespace

RuleFinder::RuleFinder(const Architecture& architecture, binaries::BinaryFiles files)
    : files_(std::move(files)),
      tables_(architecture, files_),
      exception_index_(files_.code),
      code_(code_of(architecture, files_.code, instruction_set_marks(files_))) {
  if (!files_.code) return;
  text_ = text_ranges(*files_.code);
  uint64_t text_bytes = 0;
  for (const AddressRange& range : text_) text_bytes += range.end - range.start;
  if (!text_.empty()) all_text_ = {text_.front().start, text_.back().end};
  is_mapped_in_parts_ =
      text_bytes > kMaxBytesMappedWhole && tables_.eh_frame().covered_bytes() > text_bytes / 2;
  plt_ = plt_range(*files_.code);
  const uint64_t entry = entry_point(*files_.code);
  if (entry != 0) entry_function_ = entry_function(code_, entry);
}

RuleFinder::Found RuleFinder::find(CodeAddress address) {
  if (!files_.code) {
    const Rule missing{.kind = Rule::Kind::kCodeMissing};
    return {completed(code_.architecture, unchecked_rule(address).value_or(missing))};
  }
  if (auto rule = go_rule(address)) return {completed(code_.architecture, *std::move(rule))};
  const CfiTable* table = tables_.covering(address.lookup());
  std::optional<Rule> rule = without_analysis(address, table);
  if (!rule) {
    rule = by_analysis(address);
    rule->corrects_table = table != nullptr;
    if (address.is_return()) guard_throw_wrapper(code_, ReturnAddress{address.value()}, *rule);
  }
  return *with_call(address, *std::move(rule), [&](uint64_t at) { return function_around(at); });
}

std::optional<RuleFinder::Found> RuleFinder::find_plain(CodeAddress address) {
  const CfiTable& table = tables_.eh_frame();
  if (!table.function_at(address.lookup()) || go_frames_.function_at(address.lookup()))
    return std::nullopt;
  std::optional<Rule> rule = without_analysis(address, &table);
  if (!rule) return std::nullopt;
  return with_call(address, *std::move(rule), [&](uint64_t at) { return table.function_at(at); });
}

Rule RuleFinder::find_other(CodeAddress address) {
  if (!files_.code) return {};
  Rule first = find(address).rule;
  if (go_frames_.function_at(address.lookup())) return first;
  std::optional<Rule> other = first.found_by == FoundBy::kCfi
                                  ? analyze(code_, map_around(address.lookup()), address)
                                  : std::nullopt;
  if (first.corrects_table) other = unchecked_rule(address);
  // With no rule at all, the frame pointer would be tried, which is no match for a table.
  if (!other && first.found_by == FoundBy::kCfi) return first;
  return completed(code_.architecture, other.value_or(Rule{}));
}

Rule RuleFinder::find_in_helper(ProgramCounter address, uint64_t goes_back_to) {
  const std::optional<arch::Register> reg = helper_return_register(code_, address);
  if (!reg) return {};
  return completed(code_.architecture, analyze_in_helper(code_, map_around(goes_back_to - 1),
                                                         address, {*reg, goes_back_to})
                                           .value_or(Rule{}));
}

std::optional<uint64_t> RuleFinder::function_start(uint64_t address) {
  if (const auto function = go_frames_.function_at(address)) return function->start;
  if (const CfiTable* table = tables_.covering(address)) return table->function_at(address)->start;
  const AddressRange range = function_around(address);
  if (!range.contains(address)) return std::nullopt;
  const auto [known, is_new] = function_starts_.try_emplace({range.start, range.end});
  std::vector<uint64_t>& starts = known->second;
  if (is_new) {
    starts = find_function_starts(code_, map_around(address), range);
    // The map of a page begins in the middle of something.
    if (!starts.empty() && range.start + kBytesBeforePage == address - address % kPageBytes &&
        all_text_.end > all_text_.start + kMaxBytesInOneMap) {
      starts.erase(starts.begin());
    }
  }
  const auto next = std::ranges::upper_bound(starts, address);
  return next != starts.begin() ? std::optional(*(next - 1)) : std::nullopt;
}

// At a call, a return address below sp would be the callee's, and the walk would never end.
std::optional<Rule> RuleFinder::unchecked_rule(CodeAddress address) const {
  std::optional<Rule> rule = tables_.rule_at(address.lookup());
  if (rule && address.is_return() && has_return_address_below_sp(code_.architecture, *rule))
    rule.reset();
  return rule;
}

// Go's own table is exact, and its runtime enters functions in ways that no call explains.
std::optional<Rule> RuleFinder::go_rule(CodeAddress address) {
  std::optional<Rule> rule = go_frames_.rule_at(address);
  if (rule && signal_trampoline_rule(code_, address)) rule.reset();
  return rule;
}

std::optional<Rule> RuleFinder::without_analysis(CodeAddress address, const CfiTable* table) const {
  const Rule root{.kind = Rule::Kind::kRoot};
  const ReturnAddress returned{address.value()};
  if (ends_context(code_, address)) return Rule{.kind = Rule::Kind::kRoot, .is_synthetic = true};
  if (auto rule = signal_trampoline_rule(code_, address)) return rule;
  if (!address.is_return()) {
    if (auto rule = retpoline_rule(code_, ProgramCounter{address.value()})) return rule;
    if (auto rule = lazy_binding_rule(code_, plt_, ProgramCounter{address.value()})) return rule;
    if (const auto reg = helper_return_register(code_, ProgramCounter{address.value()})) {
      return Rule{
          .kind = Rule::Kind::kHelper, .corrects_table = table != nullptr, .return_register = *reg};
    }
  }
  std::optional<Rule> stated = table != nullptr ? table->rule_at(address.lookup()) : std::nullopt;
  if (!stated && address.is_return() && ends_musl_main(code_, returned)) return root;
  // Entry code written in assembly may have the default table, which says nothing.
  if (!stated || is_entry_rule(code_.architecture, *stated)) {
    if (entry_function_.contains(address.lookup())) return root;
    if (is_in_context_exit(code_, address.lookup())) return root;
    if (address.is_return() && ends_thread(code_, returned)) return root;
  }
  // The entry function's table may also cover a wrapper of main, which has callers.
  if (stated && stated->kind == Rule::Kind::kRoot && !address.is_return() &&
      address.value() >= entry_function_.end &&
      table->function_at(address.value())->contains(entry_function_.end - 1)) {
    return std::nullopt;
  }
  return stated ? check_table(code_, *table, address, *std::move(stated)) : std::nullopt;
}

Rule RuleFinder::by_analysis(CodeAddress address) {
  if (auto indexed = indexed_rule(address)) return *std::move(indexed);
  if (auto analyzed = analyze(code_, map_around(address.lookup()), address))
    return *std::move(analyzed);
  return address.is_return() ? Rule{} : indexed_rule_ahead(address.value()).value_or(Rule{});
}

// For an exception's landing pad, to which no jump leads and from which no path returns.
std::optional<Rule> RuleFinder::indexed_rule_ahead(uint64_t address) {
  std::optional<Rule> rule;
  const auto at_call = [&](const Path& path) {
    const ReturnAddress next{path.address + code_.decode(path.address).bytes};
    if (const std::optional<Rule> there = indexed_rule(next))
      rule = rule_from_later_rule(code_.architecture, path.state, *there);
    return rule.has_value();
  };
  if (!exception_index_.starts().empty()) {
    walk_paths(code_, map_around(address),
               {address, AbstractState(code_.architecture, kAllRegisters)}, {.at_call = at_call});
  }
  return rule;
}

std::optional<Rule> RuleFinder::indexed_rule(CodeAddress address) {
  if (!address.is_return()) return std::nullopt;
  std::optional<Rule> rule = exception_index_.rule_at(ReturnAddress{address.value()});
  if (!rule || rule->find(rule->return_register) == nullptr) return std::nullopt;
  // An entry reaches to the next, and so over any assembly function that has none of its own.
  const uint64_t function = map_around(address.lookup()).between_starts(address.lookup()).start;
  if (std::ranges::binary_search(exception_index_.starts(), function)) return rule;
  const std::optional<Rule> analyzed = analyze(code_, map_around(address.lookup()), address);
  return analyzed && contradict(*analyzed, *rule) ? analyzed : rule;
}

std::optional<RuleFinder::Found> RuleFinder::with_call(
    CodeAddress address, Rule rule, const CallReach::FunctionAround& function_around) {
  Found found{completed(code_.architecture, std::move(rule))};
  if (!address.is_return() || found.rule.is_synthetic || found.rule.kind == Rule::Kind::kSignal)
    return found;
  const std::optional<Instruction> call = call_before(code_, ReturnAddress{address.value()});
  if (!call) {
    // A fiber library plants the address of code whose table says that it has no caller.
    found.rule.follows_no_call =
        found.rule.kind != Rule::Kind::kRoot || entry_function_.contains(address.lookup());
    return found;
  }
  if (call->flow == Flow::kIndirectCall || go_frames_.function_at(call->target)) return found;
  const std::optional<const Reach*> reach = reach_.of_call(call->target, function_around);
  if (!reach) return std::nullopt;
  found.reach = *reach;
  return found;
}

// Empty outside the code.
AddressRange RuleFinder::function_around(uint64_t address) {
  if (const CfiTable* table = tables_.covering(address)) return *table->function_at(address);
  const auto section =
      std::ranges::find_if(text_, [&](AddressRange range) { return range.contains(address); });
  if (section == text_.end()) return {};
  return map_around(address)
      .between_starts(address)
      .within(*section)
      .within(tables_.gap_around(address))
      .within(part_around(address));
}

AddressRange RuleFinder::part_around(uint64_t address) const {
  AddressRange part = all_text_;
  if (is_mapped_in_parts_) {
    const CfiTable* table = tables_.covering(address);
    part =
        part.within(table != nullptr ? *table->function_at(address) : tables_.gap_around(address));
  }
  if (part.end <= part.start + kMaxBytesInOneMap) return part;
  const uint64_t page = address - address % kPageBytes;
  return part.within(
      {page - std::min(page, kBytesBeforePage), page + kPageBytes + kBytesAfterPage});
}

const CodeMap& RuleFinder::map_around(uint64_t address) {
  const AddressRange part = part_around(address);
  if (const auto known = maps_.find({part.start, part.end}); known != maps_.end())
    return known->second;
  if (!known_starts_) {
    known_starts_ = function_symbols(files_);
    std::ranges::copy(exception_index_.starts(), std::back_inserter(*known_starts_));
    std::ranges::sort(*known_starts_);
  }
  std::vector<AddressRange> text;
  for (const AddressRange& section : text_) {
    if (const AddressRange range = section.within(part); range.start < range.end)
      text.push_back(range);
  }
  std::vector<uint64_t> starts(
      std::ranges::lower_bound(*known_starts_, part.start),
      std::ranges::upper_bound(*known_starts_, std::max(part.start, part.end)));
  return maps_.try_emplace({part.start, part.end}, code_, text, std::move(starts)).first->second;
}

}  // namespace flame::host::unwind
