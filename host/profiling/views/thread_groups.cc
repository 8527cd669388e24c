#include "host/profiling/views/thread_groups.h"

#include <algorithm>
#include <map>
#include <set>

#include "host/support/text.h"

namespace flame::host::views {
namespace {

// Other tools name only threads, or only those that are not the first of their process.
model::StringId process_name_of(const model::Thread& thread) {
  return thread.process_name == model::kEmptyString ? thread.name : thread.process_name;
}

}  // namespace

std::string unnumbered(std::string_view name, bool is_thread) {
  std::string result;
  for (size_t i = 0; i < name.size();) {
    const size_t end = std::min(name.find_first_not_of("0123456789", i), name.size());
    const bool apart = i > 0 && support::consists_of(name.substr(i - 1, 1), "-/:# ");
    result += end > i && (is_thread || apart) ? "*" : name.substr(i, std::max<size_t>(end - i, 1));
    i = std::max(end, i + 1);
  }
  return result;
}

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
    if (is_new) known->second = {name_id(name), name_id(unnumbered(name, /*is_thread=*/true))};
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
