#include "agent/target/target.h"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "agent/os/system.h"
#include "agent/target/processes.h"
#include "common/base/edit_distance.h"
#include "common/base/error.h"
#include "common/wire/shareable.h"

namespace flame::agent::target {
namespace {

constexpr size_t kMaxSuggestions = 5;

std::optional<pid_t> process_of_self() {
  const std::string stat = os::read_first_line("/proc/self/stat");
  return base::parse_number<pid_t>(std::string_view(stat).substr(0, stat.find(' ')));
}

std::string suggest(std::string_view wanted, const std::set<std::string>& names) {
  std::multimap<size_t, std::string> near;
  for (const std::string& name : names) {
    const size_t distance = base::edit_distance(wanted, name);
    const bool overlaps = name.find(wanted) != std::string::npos ||
                          (name.size() > 3 && wanted.find(name) != std::string_view::npos);
    if (overlaps || distance <= std::min<size_t>(2, wanted.size() / 2))
      near.emplace(distance, name);
  }
  if (near.empty()) return "";
  while (near.size() > kMaxSuggestions) near.erase(std::prev(near.end()));
  std::string list;
  for (const auto& [distance, name] : near) list += (list.empty() ? "" : ", ") + name;
  return "similar names: " + list;
}

}  // namespace

Target::Target(const wire::StartRecording& request, bool outlives_name)
    : follows_name_(outlives_name && !request.process_name().empty()) {
  if (::access("/proc/self/maps", R_OK) != 0) {
    throw base::Error("/proc is not mounted; run `mount -t proc proc /proc`");
  }
  if (process_of_self() != ::getpid()) {
    throw base::Error(
        "/proc is that of another pid namespace; run `mount -t proc proc /proc` in this one");
  }
  for (const uint32_t pid : request.pids()) add_pid(pid);
  if (!request.process_name().empty()) add_named(request.process_name());
  whole_system_ = request.whole_system() ||
                  (start_ticks_.empty() && request.command().empty() && !follows_name_);
  description_ = describe(request);
  if (start_ticks_.empty()) return;
  // A child whose mappings cannot be read is a kernel thread or another user's.
  for (const pid_t child : descendants_of(named_pids())) {
    const std::optional<uint64_t> ticks = start_ticks(child);
    if (ticks && !code_mappings(child).empty()) children_[child] = *ticks;
  }
}

void Target::add_pid(uint32_t number) {
  const auto pid = static_cast<pid_t>(number);
  const std::optional<pid_t> owner = process_of(pid);
  if (!owner) {
    throw base::Error("there is no process " + std::to_string(number) +
                      " on the board; check the pid, or use --name");
  }
  if (*owner != pid) {
    throw base::Error(std::to_string(pid) + " is a thread of process " + std::to_string(*owner) +
                      "; use -p " + std::to_string(*owner) + ", which covers all its threads");
  }
  const std::optional<uint64_t> ticks = start_ticks(pid);
  if (!ticks) throw base::Error("process " + std::to_string(pid) + " has already exited");
  start_ticks_[pid] = *ticks;
}

// The kernel truncates a name to 15 bytes, so such a match counts only if there is no better one.
void Target::add_named(const std::string& name) {
  std::map<pid_t, uint64_t> exact;
  std::map<pid_t, uint64_t> cut;
  std::set<std::string> all_names;
  for (const pid_t pid : list_processes()) {
    const std::optional<uint64_t> ticks = start_ticks(pid);
    if (!ticks || pid == ::getpid()) continue;
    std::vector<std::string> names = program_names(pid);
    names.push_back(thread_name(pid));
    if (std::ranges::count(names, name) != 0) exact[pid] = *ticks;
    if (names.back() == name.substr(0, kCommBytes)) cut[pid] = *ticks;
    all_names.insert(names.begin(), names.end());
  }
  if (exact.empty() && cut.empty()) {
    const std::string absent = "no process on the board is named '" + name + "'";
    const std::string similar = suggest(os::base_name(name), all_names);
    // No process will ever be named by a path.
    if (!follows_name_ || name.find('/') != std::string::npos) {
      throw base::Error(absent + "; " +
                        (similar.empty() ? "start it first, or give its pid with -p" : similar));
    }
    waiting_text_ =
        absent + " yet, so the recording waits for one" + (similar.empty() ? "" : "; " + similar);
  }
  start_ticks_.merge(exact.empty() ? cut : exact);
}

void Target::add_started(pid_t pid) {
  std::erase_if(start_ticks_,
                [](const auto& process) { return start_ticks(process.first) != process.second; });
  if (const std::optional<uint64_t> ticks = start_ticks(pid)) start_ticks_[pid] = *ticks;
}

std::string Target::describe(const wire::StartRecording& request) const {
  if (follows_name_) return wire::program_name(request.process_name());
  // Arguments can hold passwords, and this goes into pages that are handed on.
  std::string command = request.command().empty() ? "" : wire::program_name(request.command(0));
  if (whole_system_) return "the whole system" + (command.empty() ? "" : " during " + command);
  if (start_ticks_.empty()) return command;
  std::string list;
  for (const pid_t pid : named_pids()) {
    list += (list.empty() ? "" : ", ") + std::to_string(pid) + " (" + thread_name(pid) + ")";
  }
  return (start_ticks_.size() == 1 ? "process " : "processes ") + list;
}

std::vector<pid_t> Target::pids() const {
  std::vector<pid_t> pids;
  for (const auto* processes : {&children_, &start_ticks_}) {
    for (const auto& [pid, ticks] : *processes) {
      if (start_ticks(pid) == ticks) pids.push_back(pid);
    }
  }
  return pids;
}

std::vector<pid_t> Target::named_pids() const {
  std::vector<pid_t> pids;
  pids.reserve(start_ticks_.size());
  for (const auto& [pid, ticks] : start_ticks_) pids.push_back(pid);
  return pids;
}

bool Target::has_exited() const {
  return !follows_name_ && !start_ticks_.empty() &&
         std::ranges::none_of(start_ticks_, [](const auto& process) {
           errno = 0;  // With no descriptor to spare, nothing is known.
           return start_ticks(process.first) == process.second || errno == EMFILE ||
                  errno == ENFILE;
         });
}

void Target::require_running() const {
  if (has_exited()) throw base::Error(description_ + " exited before measuring could begin");
}

bool Target::has_reused_pid() const {
  return std::ranges::any_of(start_ticks_, [](const auto& process) {
    return start_ticks(process.first).value_or(process.second) != process.second;
  });
}

}  // namespace flame::agent::target
