#include "host/profiling/import/flame/analysis_keeper.h"

#include "host/profiling/import/flame/analysis_packets.h"
#include "proto/analysis.pb.h"

namespace flame::host::flame_file {

void AnalysisAppendix::on_record(const wire::Record& record, uint64_t /*time_ns*/) {
  if (!record.has_header()) return;
  writer().analysis().set_start_ns(record.header().start_ns());
  writer().analysis().set_start_unix_s(record.header().start_unix_s());
}

std::string AnalysisAppendix::packets() {
  return analysis_packets(writer().analysis());
}

}  // namespace flame::host::flame_file
