#pragma once

#include <linux/perf_event.h>

#include <functional>
#include <span>
#include <vector>

#include "agent/output/record_writer.h"
#include "agent/perf/event_choice.h"
#include "agent/perf/ring.h"
#include "agent/symbols/binary_catalog.h"
#include "agent/symbols/kernel_symbols.h"
#include "agent/target/processes.h"
#include "common/base/unique_fd.h"
#include "common/wire/kept_words.h"
#include "proto/recording.pb.h"

namespace flame::agent::perf {

// The inputs for creating a tracer. All of them outlive it.
struct TracerContext {
  const wire::StartRecording& request;
  pid_t scope;                        // kEveryThread for the whole system, else kThisThread.
  const std::vector<uint32_t>& cpus;  // All of the board's CPUs.
  EventPlan& plan;                    // Start from its `base` attr, and add to its `notices`.
  symbols::BinaryCatalog& catalog;
  PerfKernel& kernel;
  // As of the record in hand. Call it only once the tracer has started.
  std::function<bool(uint32_t pid)> is_target = [](uint32_t) { return true; };
};

// Where a tracer writes its records.
class TracerOutput {
 public:
  virtual ~TracerOutput() = default;

  // Writes a sample of the tracer's event like any other, with kernel symbols announced and the
  // stack scrubbed. It gets the writer's current time, and its `event` is set here.
  virtual void write_sample(wire::Sample& sample) = 0;
  virtual output::RecordWriter& writer() = 0;
  virtual const symbols::KernelSymbols& kernel_symbols() const = 0;
  // Which words of a stack the scrubbing leaves.
  virtual wire::KeptWords kept_words() const = 0;
};

// Records something besides the sampled events, such as context switches or allocations, that
// shares their rings and threads but needs work on the board. It runs on the recorder's thread.
class Tracer {
 public:
  virtual ~Tracer() = default;

  // Its entry in the header.
  virtual wire::Event describe() const = 0;
  // What to set in the environment of a command, each as NAME=VALUE.
  virtual std::vector<std::string> environment() const { return {}; }
  // The events to open. Each has kCommonSampleFields and the recording's clock.
  virtual std::vector<perf_event_attr> attrs() const = 0;
  // True to open them once on each sampled CPU for every thread, never inherited, whatever the
  // target is. The tracer then picks out the target's samples itself.
  virtual bool is_cpu_wide() const { return false; }
  // True for an event that is opened for every thread, and whose samples all go to on_board_sample.
  virtual bool watches_board(size_t /*attr*/) const { return false; }
  // True to open them also on the CPUs that -C leaves out.
  virtual bool needs_every_cpu() const { return false; }
  // True for an event whose samples go to rings of their own, which may overflow unreported, so
  // that a flood of them costs no other record.
  virtual bool is_expendable(size_t /*attr*/) const { return false; }
  // True for an event that is opened only when the tracer asks, through an OpenForThread.
  virtual bool is_on_demand(size_t /*attr*/) const { return false; }
  // Opens an event for one thread, not to be inherited, or for kEveryThread on the CPUs that are
  // online. Returns no descriptors if it cannot.
  using OpenForThread = std::function<std::vector<base::UniqueFd>(uint32_t tid)>;
  virtual void lend(size_t /*attr*/, const OpenForThread& /*open*/) {}
  // The descriptor stays open until after `finish`.
  virtual void on_opened(size_t /*attr*/, int /*event*/) {}

  // Called after the header and the descriptions of these already running processes are written.
  virtual void start(std::span<const target::ProcessSnapshot> processes, TracerOutput& output) = 0;
  // `attr` is an index into attrs().
  virtual void on_sample(size_t attr, wire::Sample& sample, uint64_t time_ns,
                         TracerOutput& output) = 0;
  // The sample may be any process's. Nothing in user mode may be written unless it is the target's.
  virtual void on_board_sample(size_t /*attr*/, const RingRecord& /*record*/,
                               TracerOutput& /*output*/) {}
  // A record, other than a sample, about a process outside the target.
  virtual void on_outside_record(const RingRecord& /*record*/) {}
  // May correct a sample of another event, before it is written.
  virtual void amend(wire::Sample& /*sample*/) {}
  // Every record that is not a sample, before it is written. Markers come only here.
  virtual void before_record(const RingRecord& /*record*/, TracerOutput& /*output*/) {}
  // Every record that is not a sample, in time order with the samples.
  virtual void on_record(const RingRecord& record, TracerOutput& output) = 0;
  // Called each time that the rings have been read, up to `time_ns`.
  virtual void on_caught_up(uint64_t /*time_ns*/, TracerOutput& /*output*/) {}
  // How soon after that they should be read again.
  virtual uint64_t read_again_within_ns() const { return UINT64_MAX; }
  // Called a few times a second.
  virtual void tick(uint64_t /*time_ns*/, TracerOutput& /*output*/) {}
  // Called just before `finish` and when a CPU comes online, since records may have been lost after
  // the last one that was read.
  virtual void on_hidden_loss(uint64_t /*time_ns*/) {}
  // Called after the last ring has been read.
  virtual void finish(uint64_t time_ns, TracerOutput& output) = 0;
};

}  // namespace flame::agent::perf
