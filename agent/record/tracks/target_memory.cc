#include "agent/record/tracks/target_memory.h"

#include <algorithm>
#include <array>
#include <vector>

#include "agent/os/system.h"

namespace flame::agent::tracks {
namespace {

// The processes of each sort that one reading takes.
constexpr size_t kLargestProcesses = 8;
constexpr size_t kProcessesInTurn = 8;
constexpr size_t kNewProcesses = 16;

// Nothing for a thread that has exited, whose size is 0.
Value resident_pages(PolledFile& statm) {
  std::array<char, 64> buffer;
  std::string_view text = statm.read(buffer);
  if (os::take_word(text) == "0") return std::nullopt;
  return base::parse_number<int64_t>(os::take_word(text));
}

}  // namespace

void TargetMemory::add(uint32_t pid) {
  processes_.try_emplace(pid, Process{PolledFile(proc_directory(pid) + "/statm"), has_read_});
}

void TargetMemory::on_exit(uint32_t pid) {
  const auto found = processes_.find(pid);
  if (found == processes_.end()) return;
  // One of a few is read next time, which tells whether it has other threads.
  if (found->second.is_young || processes_.size() > kLargestProcesses + kProcessesInTurn) {
    processes_.erase(found);
  }
}

void TargetMemory::read(uint32_t pid, bool stays_open) {
  Process& process = processes_.at(pid);
  process.pages = resident_pages(process.statm);
  if (!process.pages) {
    const std::string tasks = proc_directory(pid) + "/task/";
    for (const std::string& tid : os::list_dir(tasks)) {
      process.statm = PolledFile(tasks + tid + "/statm");
      if ((process.pages = resident_pages(process.statm))) break;
    }
  }
  if (!stays_open) process.statm.close();
  if (!process.pages) processes_.erase(pid);
}

Value TargetMemory::read_kib() {
  const bool is_first = !std::exchange(has_read_, true);
  std::vector<std::pair<int64_t, uint32_t>> known;  // Pages and pid.
  std::vector<uint32_t> unknown;
  known.reserve(processes_.size());
  for (auto& [pid, process] : processes_) {
    if (process.pages) known.emplace_back(*process.pages, pid);
    if (!process.pages && !std::exchange(process.is_young, false)) unknown.push_back(pid);
  }
  const size_t largest = std::min(known.size(), kLargestProcesses);
  std::ranges::partial_sort(known, known.begin() + largest, std::greater());
  // The pids after the last in turn come first, since the difference wraps.
  const size_t chosen = std::min(known.size(), largest + kProcessesInTurn);
  std::ranges::partial_sort(known.begin() + largest, known.begin() + chosen, known.end(), {},
                            [this](const auto& one) { return one.second - last_in_turn_ - 1; });
  if (chosen > largest) last_in_turn_ = known[chosen - 1].second;

  const bool are_few = processes_.size() <= kLargestProcesses + kProcessesInTurn;
  for (size_t i = 0; i < chosen; ++i) read(known[i].second, are_few || i < largest);
  const size_t new_ones = is_first ? unknown.size() : std::min(unknown.size(), kNewProcesses);
  for (size_t i = 0; i < new_ones; ++i) read(unknown[i], are_few);

  Value pages;
  for (const auto& [pid, process] : processes_) {
    if (process.pages) pages = pages.value_or(0) + *process.pages;
  }
  if (!pages || new_ones < unknown.size()) return std::nullopt;
  return *pages * static_cast<int64_t>(os::page_bytes() >> 10);
}

}  // namespace flame::agent::tracks
