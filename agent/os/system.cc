#include "agent/os/system.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdio>
#include <cstring>
#include <memory>

#include "common/base/unique_fd.h"

namespace flame::agent::os {
namespace {

void for_each_block(const std::string& path, const std::function<void(std::string_view)>& visit) {
  const base::UniqueFd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::array<char, 8192> block;
  ssize_t bytes = 0;
  while (file && (bytes = ::read(file.get(), block.data(), block.size())) > 0) {
    visit({block.data(), static_cast<size_t>(bytes)});
  }
}

}  // namespace

uint64_t to_ns(const timespec& time) {
  return time.tv_sec * base::kNsPerSecond + time.tv_nsec;
}

uint64_t now_ns(clockid_t clock) {
  timespec time{};
  ::clock_gettime(clock, &time);
  return to_ns(time);
}

size_t page_bytes() {
  return ::sysconf(_SC_PAGESIZE);
}

std::string read_small_file(const std::string& path) {
  std::string text;
  for_each_block(path, [&](std::string_view block) { text += block; });
  return text;
}

std::string read_start_of_file(const std::string& path, size_t most_bytes) {
  const base::UniqueFd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text(most_bytes, '\0');
  text.resize(file ? std::max<ssize_t>(::read(file.get(), text.data(), text.size()), 0) : 0);
  return text;
}

std::string read_first_line(const std::string& path) {
  const std::string text = read_small_file(path);
  return text.substr(0, text.find_first_of(std::string_view("\n\0", 2)));
}

void for_each_line(const std::string& path, const std::function<void(std::string_view)>& visit) {
  std::string pending;
  for_each_block(path, [&](std::string_view block) {
    const char* start = block.data();
    const char* const last = start + block.size();
    while (const auto* end = static_cast<const char*>(std::memchr(start, '\n', last - start))) {
      const std::string_view line(start, end - start);
      visit(pending.empty() ? line : std::string_view(pending.append(line)));
      pending.clear();
      start = end + 1;
    }
    pending.append(start, last - start);
  });
  if (!pending.empty()) visit(pending);
}

std::optional<uint64_t> number_after(std::string_view key, const std::string& path) {
  std::optional<uint64_t> number;
  for_each_line(path, [&](std::string_view line) {
    if (take_word(line) == key) number = base::parse_number<uint64_t>(take_word(line));
  });
  return number;
}

uint64_t available_memory_bytes(const std::string& root) {
  const std::string path = root + "/proc/meminfo";
  const std::optional<uint64_t> kib = number_after("MemAvailable:", path);
  return (kib ? *kib : number_after("MemFree:", path).value_or(0)) << 10;
}

std::vector<std::string> all_names_in(const std::string& path) {
  std::vector<std::string> names;
  const std::unique_ptr<DIR, int (*)(DIR*)> directory(::opendir(path.c_str()), ::closedir);
  while (const dirent* entry = directory ? ::readdir(directory.get()) : nullptr) {
    names.emplace_back(entry->d_name);
  }
  return names;
}

std::vector<std::string> list_dir(const std::string& path) {
  std::vector<std::string> names = all_names_in(path);
  std::erase_if(names, [](const std::string& name) { return name.starts_with('.'); });
  std::sort(names.begin(), names.end());
  return names;
}

bool matches_glob(std::string_view glob, std::string_view name) {
  const auto lower = [](char letter) { return std::tolower(static_cast<unsigned char>(letter)); };
  size_t at = 0;
  size_t after_star = std::string_view::npos;
  size_t star_end = 0;  // In the name, where the last * stops matching.
  for (size_t i = 0; i < name.size();) {
    if (at < glob.size() && glob[at] == '*') {
      after_star = ++at;
      star_end = i;
    } else if (at < glob.size() && (glob[at] == '?' || lower(glob[at]) == lower(name[i]))) {
      ++at;
      ++i;
    } else if (after_star != std::string_view::npos) {
      at = after_star;
      i = ++star_end;
    } else {
      return false;
    }
  }
  return glob.find_first_not_of('*', at) == std::string_view::npos;
}

[[gnu::flatten]] std::string_view take_word(std::string_view& text) {
  const auto blank = [](char c) { return c == ' ' || c == '\t'; };
  const auto start = std::find_if_not(text.begin(), text.end(), blank);
  const auto end = std::find_if(start, text.end(), blank);
  text = {std::find_if_not(end, text.end(), blank), text.end()};
  return {start, end};
}

std::string_view base_name(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

std::optional<uint64_t> parse_hex(std::string_view text) {
  if (text.starts_with("0x") || text.starts_with("0X")) text.remove_prefix(2);
  return base::parse_number<uint64_t>(text, 16);
}

void log_line(std::string_view text) {
  std::string line(text);
  std::ranges::replace_if(
      line, [](unsigned char c) { return (c < ' ' && c != '\n') || c == 0x7f; }, '?');
  std::fprintf(stderr, "flameagent: %s\n", line.c_str());
}

}  // namespace flame::agent::os
