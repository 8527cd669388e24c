#include <boost/unordered/unordered_flat_map.hpp>
#include <map>
#include <mutex>
#include <set>
#include <utility>

#include "host/profiling/unwind/rule.h"
#include "host/profiling/unwind/rule_cache.h"
#include "host/profiling/unwind/rule_finder.h"

namespace flame::host::unwind {

struct RuleSource::State {
  // With a null rule where it has not been worked out.
  struct Cache {
    Site& operator[](CodeAddress address) {
      return (address.is_return() ? at_return_address : at_program_counter)[address.value()];
    }

    boost::unordered_flat_map<uint64_t, Site> at_program_counter;
    boost::unordered_flat_map<uint64_t, Site> at_return_address;
  };

  // Only for the source's own thread. Null if the architecture is unknown.
  RuleFinder* open() {
    if (!finder && architecture != nullptr) finder.emplace(*architecture, load());
    return finder ? &*finder : nullptr;
  }
  const Rule* keep(Rule rule) { return &*rules.insert(std::move(rule)).first; }
  Site keep(RuleFinder::Found found) { return {keep(std::move(found.rule)), found.reach}; }

  const Architecture* architecture = nullptr;
  std::function<binaries::BinaryFiles()> load;
  Cache owners_cache;  // Spares the source's own thread the lock.

  std::mutex mutex;  // For all below.
  std::optional<RuleFinder> finder;
  // Thousands of addresses share a few hundred rules, which then stay in the CPU's cache.
  std::set<Rule> rules;
  Cache cache;
  Cache other_rules;
  std::map<std::pair<uint64_t, uint64_t>, const Rule*> rules_in_helpers;
};

RuleSource::RuleSource(arch::Arch arch, std::function<binaries::BinaryFiles()> load)
    : state_(std::make_unique<State>()) {
  state_->architecture = find_architecture(arch);
  state_->load = std::move(load);
}

RuleSource::~RuleSource() = default;

Site find_site(RuleSource& source, CodeAddress address) {
  RuleSource::State& state = source.state();
  Site& own = state.owners_cache[address];
  if (own.rule != nullptr) return own;
  const std::lock_guard lock(state.mutex);
  RuleFinder* finder = state.open();
  Site& site = state.cache[address];
  if (site.rule == nullptr) site = state.keep(finder ? finder->find(address) : RuleFinder::Found{});
  own = site;
  return site;
}

const Rule& find_other_rule(RuleSource& source, CodeAddress address) {
  RuleSource::State& state = source.state();
  const std::lock_guard lock(state.mutex);
  RuleFinder* finder = state.open();
  const Rule*& rule = state.other_rules[address].rule;
  if (rule == nullptr) rule = state.keep(finder ? finder->find_other(address) : Rule{});
  return *rule;
}

const Rule& find_rule_in_helper(RuleSource& source, ProgramCounter address, uint64_t goes_back_to) {
  RuleSource::State& state = source.state();
  const std::lock_guard lock(state.mutex);
  RuleFinder* finder = state.open();
  const Rule*& rule = state.rules_in_helpers[{address.value, goes_back_to}];
  if (rule == nullptr)
    rule = state.keep(finder ? finder->find_in_helper(address, goes_back_to) : Rule{});
  return *rule;
}

std::optional<uint64_t> function_start(RuleSource& source, uint64_t link_address) {
  RuleSource::State& state = source.state();
  const std::lock_guard lock(state.mutex);
  RuleFinder* finder = state.open();
  return finder ? finder->function_start(link_address) : std::nullopt;
}

Site RuleCache::find_under_lock(RuleSource& source, CodeAddress address) {
  RuleSource::State& state = source.state();
  const std::lock_guard lock(state.mutex);
  Site& site = state.cache[address];
  if (site.rule == nullptr && state.finder) {
    if (auto plain = state.finder->find_plain(address)) site = state.keep(*std::move(plain));
  }
  return site;
}

}  // namespace flame::host::unwind
