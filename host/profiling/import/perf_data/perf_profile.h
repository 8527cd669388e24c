#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "host/profiling/import/perf_data/kallsyms_loader.h"
#include "host/profiling/import/perf_data/mapped_files.h"
#include "host/profiling/stacks/resolver.h"

namespace flame::host::perf_data {

// Builds a Profile from the kernel's records, given in order of time.
class PerfProfile {
 public:
  // Keeps both references.
  PerfProfile(const Description& description, const binaries::SearchPaths& paths);

  void apply(const RawRecord& record, SampleId sample_id);
  void count_damaged(const RawRecord& record);

  // Call once.
  model::Profile finish(const StreamEnd& end);

 private:
  using Rows = std::vector<std::pair<uint32_t, size_t>>;  // Each with its event.

  // A sample whose rows wait for their stack.
  struct DeferredSample {
    Sample sample;
    uint32_t event = 0;
    stacks::AddressSpace space;
    Rows rows;
  };

  void add_sample(const RawRecord& record, SampleId sample_id);
  Rows add_rows(const Sample& sample, uint32_t event);
  size_t add_row(uint32_t event, const Sample& sample, uint64_t period);
  model::StackId stack_of(Sample& sample, uint32_t event_index, const stacks::AddressSpace& space);
  void set_stack(const Rows& rows, model::StackId stack);
  void add_deferred_chain(const RawRecord& record);
  void add_mapping(const RawRecord& record);
  void add_thread_name(const RawRecord& record);
  void add_fork(const RawRecord& record);
  void add_kernel_symbol(const RawRecord& record);
  void add_lost(const RawRecord& record);

  const Description& description_;
  model::ProfileBuilder builder_;
  stacks::Resolver resolver_;
  stacks::ProcessTable& processes_ = resolver_.processes();
  stacks::DataLossStats& losses_ = resolver_.losses();
  MappedFiles files_;
  KallsymsLoader kernel_;
  std::optional<uint64_t> start_ns_;
  uint64_t elapsed_ns_ = 0;
  std::map<std::pair<uint64_t, uint32_t>, uint64_t> counters_;  // By id and, if inherited, thread.
  std::multimap<uint64_t, DeferredSample> deferred_;            // By cookie.
  uint64_t throttles_ = 0;
  uint64_t lost_records_ = 0;
  uint64_t lost_samples_ = 0;
};

}  // namespace flame::host::perf_data
