#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <mutex>
#include <set>
#include <utility>

#include "host/profiling/unwind/analysis.h"
#include "host/profiling/unwind/armv7/exidx.h"
#include "host/profiling/unwind/cfi.h"
#include "host/profiling/unwind/elf_layout.h"
#include "host/profiling/unwind/rule.h"
#include "host/profiling/unwind/rule_cache.h"
#include "host/profiling/unwind/special_frames.h"

namespace flame::host::unwind {
namespace {

void add_fast_path(const Architecture& architecture, Rule& rule) {
  const SavedRegister* link = rule.find(architecture.link);
  const SavedRegister* fp = rule.find(architecture.fp);
  const auto is_in_frame = [](const SavedRegister& saved) {
    return saved.place == SavedRegister::Place::kStack && saved.operand < 0;
  };
  const bool is_common =
      rule.kind == Rule::Kind::kCall && !rule.cfa_is_expression &&
      (rule.cfa_register == architecture.sp || rule.cfa_register == architecture.fp) &&
      rule.return_register == architecture.link && link != nullptr &&
      std::ranges::all_of(rule.saved, is_in_frame);
  if (!is_common) return;
  rule.link_slot = link->operand;
  rule.fp_slot = fp != nullptr ? fp->operand : 0;
}

// Works out one binary's rules, from the best source that has an answer.
class RuleFinder {
 public:
  RuleFinder(const Architecture& architecture, binaries::BinaryFiles files)
      : files_(std::move(files)),
        tables_(architecture, files_),
        exception_index_(files_.code),
        code_(code_of(architecture, files_.code, instruction_set_marks(files_))) {
    const uint64_t entry = files_.code ? entry_point(*files_.code) : 0;
    if (entry != 0) entry_function_ = entry_function(code_, entry);
  }

  Rule find(CodeAddress address) {
    if (!files_.code)
      return tables_.rule_at(address.lookup()).value_or(Rule{.kind = Rule::Kind::kCodeMissing});
    if (auto rule = synthetic_rule(address)) return *std::move(rule);
    return find_in_code(address, tables_.rule_at(address.lookup()));
  }

  // What find() gives, if .eh_frame settles it. Then no symbols or debug data need be read.
  std::optional<Rule> find_plain(CodeAddress address) {
    std::optional<Rule> stated = tables_.eh_frame_rule_at(address.lookup());
    if (!stated || (address.is_return() && is_default_rule(*stated))) return std::nullopt;
    if (auto rule = synthetic_rule(address)) return rule;
    return find_in_code(address, std::move(stated));
  }

  std::optional<uint64_t> function_start(uint64_t address) {
    if (!files_.code) return std::nullopt;
    const uint64_t start = map().between_starts(address).start;
    return start != 0 ? std::optional(start) : std::nullopt;
  }

 private:
  // Entry code written in assembly may have the default table, which says nothing.
  static bool is_default_rule(const Rule& rule) {
    return rule.kind == Rule::Kind::kCall && rule.saved.empty();
  }

  std::optional<Rule> synthetic_rule(CodeAddress address) const {
    if (address.is_return() && ends_context(code_, ReturnAddress{address.value()}))
      return Rule{.kind = Rule::Kind::kRoot, .is_synthetic = true};
    return signal_trampoline_rule(code_, address);
  }

  Rule find_in_code(CodeAddress address, std::optional<Rule> stated) {
    Rule rule = find_in_function(address, std::move(stated));
    add_fast_path(code_.architecture, rule);
    rule.follows_no_call = address.is_return() && rule.kind != Rule::Kind::kSignal &&
                           !call_before(code_, ReturnAddress{address.value()});
    return rule;
  }

  Rule find_in_function(CodeAddress address, std::optional<Rule> stated) {
    if (!stated && address.is_return() && ends_musl_main(code_, ReturnAddress{address.value()}))
      return {.kind = Rule::Kind::kRoot};
    const bool is_default = !stated || is_default_rule(*stated);
    if (is_default && entry_function_.contains(address.lookup()))
      return {.kind = Rule::Kind::kRoot};
    if (is_default && address.is_return() && ends_thread(code_, ReturnAddress{address.value()}))
      return {.kind = Rule::Kind::kRoot};
    if (stated && !(is_default && has_lost_link(address))) return *std::move(stated);
    if (auto indexed = indexed_rule(address)) return *std::move(indexed);
    return analyze(code_, map(), address).value_or(Rule{});
  }

  std::optional<Rule> indexed_rule(CodeAddress address) {
    if (!address.is_return()) return std::nullopt;
    std::optional<Rule> rule = exception_index_.rule_at(ReturnAddress{address.value()});
    if (!rule || rule->find(rule->return_register) == nullptr) return std::nullopt;
    // An entry reaches to the next, and so over any assembly function that has none of its own.
    const uint64_t function = map().between_starts(address.lookup()).start;
    if (std::ranges::binary_search(exception_index_.starts(), function)) return rule;
    const std::optional<Rule> analyzed = analyze(code_, map(), address);
    return analyzed && contradict(*analyzed, *rule) ? analyzed : rule;
  }

  const CodeMap& map() {
    if (map_) return *map_;
    std::vector<uint64_t> starts = function_symbols(files_);
    std::ranges::copy(exception_index_.starts(), std::back_inserter(starts));
    return map_.emplace(code_, text_ranges(*files_.code), std::move(starts));
  }

  // Then the default table is false, as that of riscv64's _dl_runtime_resolve is.
  bool has_lost_link(CodeAddress address) const {
    if (!address.is_return()) return false;
    const std::optional<Instruction> call = call_before(code_, ReturnAddress{address.value()});
    return call && call->is_call();
  }

  binaries::BinaryFiles files_;
  CfiTables tables_;
  ExceptionIndex exception_index_;
  Code code_;
  AddressRange entry_function_;
  std::optional<CodeMap> map_;
};

}  // namespace

struct RuleSource::State {
  // Null for a rule that has not been worked out.
  struct Cache {
    const Rule*& operator[](CodeAddress address) {
      return (address.is_return() ? at_return_address : at_program_counter)[address.value()];
    }

    boost::unordered_flat_map<uint64_t, const Rule*> at_program_counter;
    boost::unordered_flat_map<uint64_t, const Rule*> at_return_address;
  };

  const Rule* keep(Rule rule) { return &*rules.insert(std::move(rule)).first; }

  const Architecture* architecture = nullptr;
  std::function<binaries::BinaryFiles()> load;
  Cache owners_cache;  // Spares the source's own thread the lock.

  std::mutex mutex;  // For all below.
  std::optional<RuleFinder> finder;
  // Thousands of addresses share a few hundred rules, which then stay in the CPU's cache.
  std::set<Rule> rules;
  Cache cache;
};

RuleSource::RuleSource(arch::Arch arch, std::function<binaries::BinaryFiles()> load)
    : state_(std::make_unique<State>()) {
  state_->architecture = find_architecture(arch);
  state_->load = std::move(load);
}

RuleSource::~RuleSource() = default;

const Rule& find_rule(RuleSource& source, CodeAddress address) {
  RuleSource::State& state = source.state();
  const Rule*& own = state.owners_cache[address];
  if (own != nullptr) return *own;
  const std::lock_guard lock(state.mutex);
  if (!state.finder && state.architecture != nullptr)
    state.finder.emplace(*state.architecture, state.load());
  const Rule*& rule = state.cache[address];
  if (rule == nullptr) rule = state.keep(state.finder ? state.finder->find(address) : Rule{});
  own = rule;
  return *rule;
}

std::optional<uint64_t> function_start(RuleSource& source, uint64_t link_address) {
  RuleSource::State& state = source.state();
  const std::lock_guard lock(state.mutex);
  if (state.architecture == nullptr) return std::nullopt;
  if (!state.finder) state.finder.emplace(*state.architecture, state.load());
  return state.finder->function_start(link_address);
}

const Rule* RuleCache::find_under_lock(RuleSource& source, CodeAddress address) {
  RuleSource::State& state = source.state();
  const std::lock_guard lock(state.mutex);
  const Rule*& rule = state.cache[address];
  if (rule == nullptr && state.finder) {
    if (auto plain = state.finder->find_plain(address)) rule = state.keep(*std::move(plain));
  }
  return rule;
}

}  // namespace flame::host::unwind
