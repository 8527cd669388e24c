#include "agent/record/tracks/kernel_counts.h"

#include <algorithm>
#include <array>

#include "agent/board/facts.h"
#include "agent/board/sensors.h"
#include "agent/target/processes.h"

namespace flame::agent::tracks {
namespace {

// /proc/stat counts in hundredths of a second.
constexpr uint64_t kShortestShareNs = 100 * base::kNsPerMs;
// /proc/stat costs more with each CPU, so a larger machine reads it less often.
constexpr size_t kCpusInReading = 8;
constexpr size_t kStatLineBytes = 160;

constexpr std::array<std::pair<wire::Track::Kind, const char*>, 3> kPressures{
    {{wire::Track::KIND_CPU_PRESSURE, "/proc/pressure/cpu"},
     {wire::Track::KIND_MEMORY_PRESSURE, "/proc/pressure/memory"},
     {wire::Track::KIND_IO_PRESSURE, "/proc/pressure/io"}}};

// Empty at the end, and for a line that was cut short.
std::string_view take_line(std::string_view& text) {
  const size_t end = text.find('\n');
  const std::string_view line = text.substr(0, end == std::string_view::npos ? 0 : end);
  text.remove_prefix(end == std::string_view::npos ? text.size() : end + 1);
  return line;
}

// From "some avg10=0.00 avg60=0.00 avg300=0.00 total=MICROSECONDS".
std::optional<uint64_t> read_stalled_ns(PolledFile& file) {
  std::array<char, 128> buffer;
  std::string_view text = file.read(buffer);
  const std::string_view line = take_line(text);
  const auto total_us = base::parse_number<uint64_t>(line.substr(line.rfind('=') + 1));
  return total_us ? std::optional(*total_us * base::kNsPerUs) : std::nullopt;
}

// With those that are offline, since they may come back.
std::vector<uint32_t> present_cpus(const std::string& root) {
  std::vector<uint32_t> cpus;
  for (const std::string& path : board::numbered_entries(root + "/sys/devices/system/cpu", "cpu")) {
    cpus.push_back(base::parse_number<uint32_t>(os::base_name(path).substr(3)).value_or(0));
  }
  return cpus.empty() ? board::online_cpus(root) : cpus;
}

}  // namespace

Value KernelCounts::Share::update(uint64_t time_ns, std::optional<uint64_t> count_ns) {
  const uint64_t elapsed_ns = time_ns - std::exchange(time_ns_, time_ns);
  const std::optional<uint64_t> before_ns = std::exchange(count_ns_, count_ns);
  if (!count_ns || !before_ns || elapsed_ns < kShortestShareNs) return std::nullopt;
  // The time in waits for I/O can step back.
  const uint64_t part_ns = std::min(*count_ns - std::min(*count_ns, *before_ns), elapsed_ns);
  return static_cast<int64_t>((100 * part_ns + elapsed_ns / 2) / elapsed_ns);
}

KernelCounts::KernelCounts(const std::string& root)
    : meminfo_(root + "/proc/meminfo"), stat_(root + "/proc/stat") {
  tracks_.push_back(
      make_track(wire::Track::KIND_AVAILABLE_MEMORY, read_meminfo("MemTotal:").value_or(0)));
  for (const auto& [kind, path] : kPressures) {
    // With psi=0, some kernels have the file and refuse to read it.
    PolledFile file(root + path);
    if (!read_stalled_ns(file)) continue;
    pressures_.push_back({std::move(file)});
    tracks_.push_back(make_track(kind));
  }
  const std::vector<uint32_t> cpus = present_cpus(root);
  skipped_ = (cpus.size() - 1) / kCpusInReading;
  stat_text_.resize((cpus.size() + 1) * kStatLineBytes);
  for (const uint32_t cpu : cpus) {
    cpus_.push_back({.number = cpu});
    for (const auto kind : {wire::Track::KIND_CPU_LOAD, wire::Track::KIND_INTERRUPT_TIME}) {
      tracks_.push_back(make_track(kind));
      tracks_.back().add_cpus(cpu);
      tracks_.back().set_skipped(skipped_);
    }
  }
}

// For one of the first few lines.
Value KernelCounts::read_meminfo(std::string_view key) {
  std::array<char, 192> buffer;
  for (std::string_view text = meminfo_.read(buffer); !text.empty();) {
    std::string_view line = take_line(text);
    if (os::take_word(line) == key) return base::parse_number<int64_t>(os::take_word(line));
  }
  return std::nullopt;
}

void KernelCounts::read(uint64_t time_ns, bool of_all, std::vector<Value>& values) {
  values.push_back(read_meminfo("MemAvailable:"));
  for (Pressure& pressure : pressures_) {
    values.push_back(pressure.stalled.update(time_ns, read_stalled_ns(pressure.file)));
  }
  if (readings_++ % (skipped_ + 1) == 0 || of_all) return read_cpus(time_ns, values);
  values.resize(values.size() + 2 * cpus_.size());
}

// Idle time is measured, where busy time is only sampled at each tick.
void KernelCounts::read_cpus(uint64_t time_ns, std::vector<Value>& values) {
  std::string_view text = stat_.read(stat_text_);
  take_line(text);  // The sum.
  std::optional<os::CpuTicks> next = os::parse_cpu_ticks(take_line(text));
  for (Cpu& cpu : cpus_) {
    while (next && next->cpu < cpu.number) next = os::parse_cpu_ticks(take_line(text));
    std::optional<uint64_t> idle_ns;
    std::optional<uint64_t> interrupts_ns;
    if (next && next->cpu == cpu.number) {
      idle_ns = target::ticks_to_ns(next->idle);
      interrupts_ns = target::ticks_to_ns(next->interrupts);
    }
    const Value idle = cpu.idle.update(time_ns, idle_ns);
    cpu.load = idle ? Value(100 - *idle) : Value();
    values.push_back(cpu.load);
    values.push_back(cpu.interrupts.update(time_ns, interrupts_ns));
  }
}

uint32_t KernelCounts::busiest_of(const google::protobuf::RepeatedField<uint32_t>& cpus) const {
  const auto load_of = [this](uint32_t number) {
    const auto cpu = std::ranges::lower_bound(cpus_, number, {}, &Cpu::number);
    return cpu != cpus_.end() && cpu->number == number ? cpu->load.value_or(-1) : -1;
  };
  return *std::ranges::max_element(cpus, {}, load_of);
}

}  // namespace flame::agent::tracks
