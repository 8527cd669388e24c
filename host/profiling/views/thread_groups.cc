#include "host/profiling/views/thread_groups.h"

#include <map>
#include <set>

namespace flame::host::views {
namespace {

std::string with_stars_for_numbers(std::string_view name) {
  std::string pattern;
  bool is_in_number = false;
  for (const char byte : name) {
    const bool is_digit = byte >= '0' && byte <= '9';
    if (!is_digit || !is_in_number) pattern += is_digit ? '*' : byte;
    is_in_number = is_digit;
  }
  return pattern;
}

// Other tools name only threads, or only those that are not the first of their process.
model::StringId process_name_of(const model::Thread& thread) {
  return thread.process_name == model::kEmptyString ? thread.name : thread.process_name;
}

}  // namespace

ThreadGroups::ThreadGroups(const model::Profile& profile) {
  std::vector<bool> has_rows(profile.threads.size());
  for (const model::Measure& measure : profile.measures) {
    for (const model::ThreadId thread : measure.thread) has_rows[thread] = true;
  }

  std::map<std::string, uint32_t> name_ids;
  const auto name_id = [&](const std::string& name) {
    const auto [known, is_new] = name_ids.try_emplace(name, names.size());
    if (is_new) names.push_back(name);
    return known->second;
  };
  struct Spellings {
    uint32_t exact = 0;
    uint32_t pattern = 0;
  };
  using Key = std::pair<model::StringId, uint32_t>;  // As a Group.
  std::map<model::StringId, Spellings> spellings;
  std::map<Key, std::set<model::StringId>> alike;
  std::set<uint32_t> pids;
  for (size_t id = 0; id < profile.threads.size(); ++id) {
    const model::Thread& thread = profile.threads[id];
    const auto [known, is_new] = spellings.try_emplace(thread.name);
    const std::string& name = profile.strings[thread.name];
    if (is_new) known->second = {name_id(name), name_id(with_stars_for_numbers(name))};
    if (!has_rows[id]) continue;
    alike[{process_name_of(thread), known->second.pattern}].insert(thread.name);
    pids.insert(thread.pid);
  }
  has_several_processes = pids.size() > 1;

  std::map<Key, uint32_t> group_ids;
  for (const model::Thread& thread : profile.threads) {
    const Spellings& spelled = spellings.at(thread.name);
    Key key{process_name_of(thread), spelled.pattern};
    if (alike[key].size() < 2) key.second = spelled.exact;
    const auto [known, is_new] = group_ids.try_emplace(key, groups.size());
    if (is_new) groups.push_back({key.first, key.second});
    of_thread.push_back(known->second);
  }
}

}  // namespace flame::host::views
