#include "agent/target/processes.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <map>

#include "agent/os/system.h"

namespace flame::agent::target {
namespace {

std::vector<pid_t> numbered_entries(const std::string& path) {
  std::vector<pid_t> numbers;
  for (const std::string& name : os::all_names_in(path)) {
    if (const auto number = base::parse_number<pid_t>(name)) numbers.push_back(*number);
  }
  return numbers;
}

std::pair<uint64_t, uint64_t> hex_pair(std::string_view text, char separator) {
  const size_t at = text.find(separator);
  return {base::parse_number<uint64_t>(text.substr(0, at), 16).value_or(0),
          base::parse_number<uint64_t>(text.substr(at + 1), 16).value_or(0)};
}

std::vector<CodeMapping> read_mappings(pid_t pid, bool only_code) {
  std::vector<CodeMapping> mappings;
  for (const pid_t tid : list_threads(pid)) {
    const uint64_t time_ns = os::now_ns();
    os::for_each_line(proc_path(tid, "maps"), [&](std::string_view line) {
      MapsLine parsed = split_maps_line(line);
      if (only_code && !parsed.is_executable()) return;
      CodeMapping& mapping = mappings.emplace_back(std::move(parsed.mapping));
      mapping.pid = pid;
      mapping.tid = tid;
      mapping.time_ns = time_ns;
    });
    if (!mappings.empty()) break;
  }
  return mappings;
}

}  // namespace

bool CodeMapping::is_plain_memory() const {
  if (inode != 0) return without_deleted_mark(path) != path;
  return !path.starts_with('[') || path.starts_with("[anon") || path == "[heap]";
}

std::string proc_path(pid_t pid, std::string_view file) {
  return "/proc/" + std::to_string(pid) + "/" + std::string(file);
}

ProcStat::ProcStat(const std::string& path) {
  const std::string stat = os::read_small_file(path);
  // The second field is the name, which may hold anything.
  std::string_view rest = std::string_view(stat).substr(stat.rfind(')') + 1);
  const std::string_view letter = os::take_word(rest);
  if (!letter.empty()) state = letter.front();
  // In one pass, since a recording reads this for every process again and again.
  const char* next = rest.data();
  for (size_t i = kParent; i < numbers.size() && *next != '\0'; ++i) {
    const char* const start = next;
    uint64_t number = 0;
    for (; *next >= '0' && *next <= '9'; ++next) number = 10 * number + (*next - '0');
    if (next != start) numbers[i] = number;
    while (*next != '\0' && *next++ != ' ') continue;
  }
}

std::vector<pid_t> list_processes() {
  return numbered_entries("/proc");
}

std::vector<pid_t> list_threads(pid_t pid) {
  return numbered_entries(proc_path(pid, "task"));
}

std::string thread_name(pid_t tid) {
  return os::read_first_line(proc_path(tid, "comm"));
}

MapsLine split_maps_line(std::string_view line) {
  const auto [start, end] = hex_pair(os::take_word(line), '-');
  const std::string_view permissions = os::take_word(line);
  CodeMapping mapping{.start = start, .length = end - start};
  mapping.file_offset = base::parse_number<uint64_t>(os::take_word(line), 16).value_or(0);
  const auto [major_number, minor_number] = hex_pair(os::take_word(line), ':');
  mapping.device = makedev(major_number, minor_number);
  mapping.inode = base::parse_number<uint64_t>(os::take_word(line)).value_or(0);
  mapping.path = line;
  return {std::move(mapping), permissions};
}

std::vector<CodeMapping> code_mappings(pid_t pid) {
  return read_mappings(pid, /*only_code=*/true);
}

std::vector<CodeMapping> all_mappings(pid_t pid) {
  return read_mappings(pid, /*only_code=*/false);
}

ProcessSnapshot snapshot_process(pid_t pid) {
  ProcessSnapshot process{.pid = pid, .mappings = code_mappings(pid)};
  for (const pid_t tid : list_threads(pid)) {
    std::string name = thread_name(tid);
    if (!name.empty()) process.thread_names.emplace_back(tid, std::move(name));
  }
  return process;
}

std::optional<pid_t> process_of(pid_t tid) {
  return os::number_after("Tgid:", proc_path(tid, "status"));
}

std::vector<pid_t> descendants_of(const std::vector<pid_t>& ancestors,
                                  const PidFilter& may_descend) {
  std::multimap<pid_t, pid_t> children;
  for (const pid_t pid : list_processes()) {
    if (pid == ::getpid() || std::ranges::count(ancestors, pid) != 0) continue;
    if (may_descend && !may_descend(pid)) continue;
    if (const auto parent = parent_of(pid)) children.emplace(*parent, pid);
  }
  std::vector<pid_t> family = ancestors;
  for (size_t next = 0; next < family.size(); ++next) {
    while (const auto child = children.extract(family[next])) family.push_back(child.mapped());
  }
  return {family.begin() + std::ssize(ancestors), family.end()};
}

std::optional<uint64_t> start_ticks(pid_t pid) {
  const ProcStat stat(proc_path(pid, "stat"));
  if (stat.state == 'Z' && stat.numbers[ProcStat::kThreads] == 1U) return std::nullopt;
  return stat.numbers[ProcStat::kStartTime];
}

uint64_t ticks_to_ns(uint64_t ticks) {
  return ticks * (base::kNsPerSecond / ::sysconf(_SC_CLK_TCK));
}

std::optional<uint64_t> initial_stack_pointer(pid_t pid) {
  const auto address = ProcStat(proc_path(pid, "stat")).numbers[ProcStat::kStartStack];
  return address != 0 ? address : std::nullopt;
}

// Asked of every process on the board, so the line's other numbers are not parsed.
std::optional<pid_t> parent_of(pid_t pid) {
  constexpr size_t kBytesThroughParent = 128;  // A name has at most 64.
  const std::string stat = os::read_start_of_file(proc_path(pid, "stat"), kBytesThroughParent);
  std::string_view rest = std::string_view(stat).substr(stat.rfind(')') + 1);
  os::take_word(rest);
  return base::parse_number<pid_t>(os::take_word(rest));
}

std::optional<uint64_t> context_switches(pid_t tid) {
  std::optional<uint64_t> switches;
  os::for_each_line(proc_path(tid, "status"), [&](std::string_view line) {
    if (!os::take_word(line).ends_with("voluntary_ctxt_switches:")) return;
    switches = switches.value_or(0) + base::parse_number<uint64_t>(os::take_word(line)).value_or(0);
  });
  return switches;
}

std::vector<std::string> program_names(pid_t pid) {
  std::array<char, PATH_MAX> link{};
  const bool has_link = ::readlink(proc_path(pid, "exe").c_str(), link.data(), link.size() - 1) > 0;
  const std::string argv0 = os::read_first_line(proc_path(pid, "cmdline"));
  std::vector<std::string> names;
  if (has_link) names.emplace_back(os::base_name(without_deleted_mark(link.data())));
  if (!argv0.empty()) names.emplace_back(os::base_name(argv0));
  return names;
}

base::UniqueFd find_regular_file(const std::string& path) {
  base::UniqueFd place(::open(path.c_str(), O_PATH | O_CLOEXEC));
  struct stat status {};
  if (!place || (::fstat(place.get(), &status) == 0 && S_ISREG(status.st_mode))) return place;
  errno = ENOEXEC;
  return {};
}

base::UniqueFd open_for_reading(const base::UniqueFd& place) {
  if (!place) return {};
  const std::string again = "/proc/self/fd/" + std::to_string(place.get());
  base::UniqueFd file(::open(again.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (file) ::fcntl(file.get(), F_SETFL, O_NONBLOCK | O_NOATIME);  // For root and the owner.
  return file;
}

base::UniqueFd open_regular_file(const std::string& path) {
  return open_for_reading(find_regular_file(path));
}

std::string_view without_deleted_mark(std::string_view path) {
  constexpr std::string_view kMark = " (deleted)";
  if (path.ends_with(kMark)) path.remove_suffix(kMark.size());
  return path;
}

}  // namespace flame::agent::target
