#include "common/probes/probe_settings.h"

#include <algorithm>
#include <bit>

#include "common/base/error.h"
#include "common/base/numbers.h"
#include "common/base/strings.h"
#include "common/options/recording_options.h"
#include "common/probes/probe_catalogue.h"

namespace flame::probes {
namespace {

template <uint64_t ProbeSettings::*kField, uint64_t kLeast, uint64_t kMost>
void set_count(const SettingFlag& flag, std::string_view value, ProbeSettings& settings) {
  const std::optional<uint64_t> count = base::whole_number(value, kLeast, kMost);
  if (!count) {
    throw base::UsageError(std::string("--") + flag.name + " takes " + std::to_string(kLeast) +
                           " to " + std::to_string(kMost) + ", not '" + std::string(value) + "'");
  }
  settings.*kField = *count;
}

template <uint64_t ProbeSettings::*kField>
void set_size(const SettingFlag& flag, std::string_view value, ProbeSettings& settings) {
  settings.*kField = options::parse_size_bytes(std::string("--") + flag.name, value);
}

uint64_t block_bytes(const SettingFlag& flag, std::string_view value, uint64_t least) {
  const std::string name = std::string("--") + flag.name;
  const uint64_t bytes = options::parse_size_bytes(name, value);
  if (!std::has_single_bit(bytes) || bytes < least || bytes > (1 << 30)) {
    throw base::UsageError(name + " takes a power of two from " + std::to_string(least) +
                           " to 1G, not '" + std::string(value) + "'");
  }
  return bytes;
}

template <uint64_t ProbeSettings::*kField, uint64_t kLeast>
void set_block(const SettingFlag& flag, std::string_view value, ProbeSettings& settings) {
  settings.*kField = block_bytes(flag, value, kLeast);
}

// The place of `value` among the words of the flag's value_name.
size_t choice(const SettingFlag& flag, std::string_view value) {
  const std::vector<std::string_view> words = base::split(flag.value_name, "|");
  const auto word = std::ranges::find(words, value);
  if (word == words.end()) {
    throw base::UsageError(std::string("--") + flag.name + " takes " + flag.value_name + ", not '" +
                           std::string(value) + "'");
  }
  return word - words.begin();
}

template <auto kField>
void set_choice(const SettingFlag& flag, std::string_view value, ProbeSettings& settings) {
  using Choice = std::remove_reference_t<decltype(settings.*kField)>;
  settings.*kField = static_cast<Choice>(choice(flag, value));
}

void set_time(const SettingFlag&, std::string_view value, ProbeSettings& settings) {
  settings.time_ms = options::parse_duration_ms(value);
}

void set_directory(const SettingFlag&, std::string_view value, ProbeSettings& settings) {
  settings.directory = value;
}

constexpr SettingFlag kFlags[] = {
    {"threads", "N", "Thread count for primes, threads, mutex, memory and fileio",
     set_count<&ProbeSettings::threads, 1, 1024>},
    {"time", "TIME", "Duration of each run of those probes, and of network", set_time},
    {"dir", "DIR", "Where on the board fileio keeps its files", set_directory},
    {"network-port", "PORT", "The board's port for the network probe",
     set_count<&ProbeSettings::network_port, 1, 65535>},
    {"cpu-max-prime", "N", "primes: search below N. Default: 10000",
     set_count<&ProbeSettings::prime_limit, 4, 100'000'000>},
    {"thread-yields", "N", "threads: yields per event. Default: 1000",
     set_count<&ProbeSettings::thread_yields, 1, 1'000'000'000>},
    {"thread-locks", "N", "threads: locks to share. Default: 8",
     set_count<&ProbeSettings::thread_locks, 1, 1'000'000>},
    {"mutex-num", "N", "mutex: locks to share. Default: 4096",
     set_count<&ProbeSettings::mutex_count, 1, 1'000'000>},
    {"mutex-locks", "N", "mutex: lock operations per event. Default: 50000",
     set_count<&ProbeSettings::mutex_locks, 1, 1'000'000'000>},
    {"mutex-loops", "N", "mutex: empty loops before each lock. Default: 10000",
     set_count<&ProbeSettings::mutex_loops, 0, 10'000'000>},
    {"memory-block-size", "SIZE", "memory: block size, a power of two. Default: 1K",
     set_block<&ProbeSettings::memory_block_bytes, 8>},
    {"memory-oper", "write|read", "memory: the operation. Default: write",
     set_choice<&ProbeSettings::memory_operation>},
    {"memory-access-mode", "seq|rnd", "memory: the access order. Default: seq",
     set_choice<&ProbeSettings::memory_order>},
    {"memory-scope", "global|local", "memory: one block, or one per thread. Default: global",
     set_choice<&ProbeSettings::memory_scope>},
    {"file-total-size", "SIZE", "fileio: total size of the files. Default: up to 64M",
     set_size<&ProbeSettings::file_total_bytes>},
    {"file-num", "N", "fileio: how many files. Default: 128, or 8 when quick",
     set_count<&ProbeSettings::file_count, 1, 65536>},
    {"file-block-size", "SIZE", "fileio: request size, a power of 2. Default: 16K",
     set_block<&ProbeSettings::file_block_bytes, 512>},
    {"file-test-mode", "seqwr|seqrewr|seqrd|rndrd|rndwr|rndrw",
     "fileio: default is sequential rates, then rndrw", set_choice<&ProbeSettings::file_mode>},
    {"file-fsync-freq", "N", "fileio: requests between syncs, or 0. Default: 100",
     set_count<&ProbeSettings::file_fsync_every, 0, 1'000'000'000>},
    {"file-extra-flags", "direct|none", "fileio: direct, the default, bypasses the page cache",
     set_choice<&ProbeSettings::file_access>},
    {"file-write-limit", "SIZE", "fileio: write limit after setup. Default: 128M, or 8M when quick",
     set_size<&ProbeSettings::file_write_limit_bytes>},
};

}  // namespace

std::span<const SettingFlag> setting_flags() {
  return kFlags;
}

void add_setting(wire::StartBench& request, const SettingFlag& flag, std::string_view value) {
  ProbeSettings checked;
  flag.apply(flag, value, checked);
  request.add_settings(std::string(flag.name) + "=" + std::string(value));
}

std::vector<std::string> requested_probes(const wire::StartBench& request) {
  if (request.probes().empty()) return {kProbeNames.begin(), kProbeNames.end()};
  std::vector<std::string> names;
  for (const std::string& name : request.probes()) {
    if (std::ranges::count(kProbeNames, name) == 0) {
      std::string known;
      for (const std::string_view each : kProbeNames)
        known.append(known.empty() ? "" : ", ") += each;
      throw base::UsageError("there is no probe named '" + name + "'; the probes are " + known);
    }
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  }
  return names;
}

ProbeSettings parse_probe_settings(const wire::StartBench& request) {
  ProbeSettings settings;
  for (const std::string_view setting : request.settings()) {
    const std::string_view name = setting.substr(0, setting.find('='));
    const auto* flag = std::ranges::find(kFlags, name, &SettingFlag::name);
    if (flag == std::end(kFlags) || name.size() == setting.size()) {
      throw base::UsageError("there is no setting --" + std::string(name));
    }
    flag->apply(*flag, setting.substr(name.size() + 1), settings);
  }
  return settings;
}

}  // namespace flame::probes
