#pragma once

#include <string>

#include "host/profiling/import/flame/analysis_writer.h"
#include "host/profiling/import/flame/sample_stack_list.h"
#include "proto/recording.pb.h"

namespace flame::host::flame_file {

// Follows a RecordingAnalyzer in order to store its result.
class AnalysisKeeper {
 public:
  virtual ~AnalysisKeeper() = default;

  // Before the records of each data packet.
  virtual void on_packet(uint32_t /*checksum*/) {}
  // From the header on, every record but a sample. Damage comes as a record too.
  virtual void on_record(const wire::Record& record, uint64_t time_ns) = 0;
  virtual void on_sample(const wire::Sample& sample, uint64_t time_ns, StoredStackId stack) = 0;

  AnalysisWriter& writer() { return writer_; }

 private:
  AnalysisWriter writer_;
};

// Makes the packets that are appended to a recording once it has been analysed.
class AnalysisAppendix : public AnalysisKeeper {
 public:
  void on_packet(uint32_t checksum) override { list_.begin_packet(checksum); }
  void on_record(const wire::Record& record, uint64_t time_ns) override;
  void on_sample(const wire::Sample& /*sample*/, uint64_t /*time_ns*/,
                 StoredStackId stack) override {
    list_.add(stack);
  }

  // After the analyzer has finished. Throws Error.
  std::string packets();

 private:
  SampleStackListWriter list_{writer().analysis()};
};

}  // namespace flame::host::flame_file
