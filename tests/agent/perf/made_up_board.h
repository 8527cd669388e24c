#pragma once

#include <gtest/gtest.h>

#include <cstdint>

#include "agent/counting/counter_plan.h"
#include "agent/perf/event_list.h"
#include "agent/perf/events/core_family.h"
#include "agent/perf/events/thead_driver.h"
#include "common/options/recording_options.h"
#include "tests/support/files.h"

namespace flame::test {

// A board's /proc and /sys in a directory, with a kernel that counts whatever CounterReservation
// admits.
class MadeUpBoard : public testing::Test, public agent::perf::PerfKernel {
 protected:
  using Names = std::vector<std::string>;

  void TearDown() override { agent::events::thead_driver() = agent::events::TheadDriver::find(); }

  int try_open(const perf_event_attr& attr, pid_t /*tid*/, uint32_t /*cpu*/) override {
    return agent::perf::CounterReservation::admit_trial(attr);
  }
  std::optional<agent::perf::Trial> run_trial(const perf_event_attr& attr, uint32_t /*cpu*/,
                                              uint64_t cpu_ns) override {
    if (const int code = agent::perf::CounterReservation::admit_trial(attr))
      return agent::perf::Trial{.error = code};
    if (attr.type == PERF_TYPE_RAW && attr.config == code_refused_by_firmware)
      return agent::perf::Trial{};
    return agent::perf::Trial{.was_scheduled = true, .count = cpu_ns, .samples = 1};
  }

  // Each entry is one processor's lines.
  void set_cpus(const Names& entries) {
    std::string text;
    online.clear();
    for (const std::string& entry : entries) {
      text += "processor\t: " + std::to_string(online.size()) + "\n" + entry + "\n\n";
      online.push_back(static_cast<uint32_t>(online.size()));
    }
    write_file(root / "proc/cpuinfo", text);
  }

  void bind_thead_driver(const std::string& name) {
    write_file(directories.pmus + "/thead_xt_pmu/type", "4\n");
    write_file(root / ("sys/bus/platform/drivers/" + name + "/pmu/driver/bind"), "");
    agent::events::thead_driver() = agent::events::TheadDriver::find(root.path());
  }

  agent::events::EventSpec event(const std::string& name) const {
    return agent::events::resolve_events(name, directories).at(0);
  }

  agent::counting::CounterPlan plan(const Names& events = {}) {
    agent::counting::CountingBoard board = agent::counting::read_counting_board(directories);
    board.online = online;
    return agent::counting::plan_counters(options::parse_recording_flags({.events = events}),
                                          agent::perf::kThisThread, board, *this);
  }

  // Those after the software events, cycles and instructions.
  Names default_core_events() {
    Names names;
    for (const agent::counting::PlannedCounter& counter : plan().counters) {
      EXPECT_EQ(counter.description.unsupported_reason(), "") << counter.description.name();
      if (counter.attr.type != PERF_TYPE_SOFTWARE) names.push_back(counter.description.name());
    }
    EXPECT_EQ(names.at(0) + "," + names.at(1), "cycles,instructions");
    return {names.begin() + 2, names.end()};
  }

  wire::EventList list(const std::string& pattern) {
    return agent::perf::list_events(pattern, {online}, *this, directories);
  }

  TempDir root;
  std::optional<uint64_t> code_refused_by_firmware;
  std::vector<uint32_t> online = {0};
  agent::events::EventDirs directories{.pmus = root / "sys/bus/event_source/devices",
                                       .tracing = {root / "sys/kernel/tracing"},
                                       .may_mount_tracing = false,
                                       .root = root.path(),
                                       .cores = &agent::events::kRiscvCoreFamily};
};

}  // namespace flame::test
