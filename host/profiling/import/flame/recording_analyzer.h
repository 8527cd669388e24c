#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <ostream>
#include <string>
#include <string_view>

#include "host/profiling/binaries/binary_finder.h"
#include "host/profiling/import/flame/analysis_packets.h"
#include "host/profiling/model/importer.h"

namespace flame::host::flame_file {

class AnalysisKeeper;

// The code of the warning that a recording's stored analysis cannot be used.
inline constexpr std::string_view kAnalysisDamagedCode = "analysis-damaged";

// Writes the board's copy of a binary to the stream, or throws Error.
using FetchFromBoard = std::function<void(uint32_t binary_id, std::ostream&)>;

// Turns the bytes of a recording into a Profile: follows processes and their mappings, unwinds
// each sample as it comes, and names its frames. Stack bytes are never kept.
class RecordingAnalyzer : public model::Importer {
 public:
  RecordingAnalyzer(std::string source, const binaries::SearchPaths& paths,
                    FetchFromBoard fetch = {});
  ~RecordingAnalyzer() override;

  // For a recording that has ended, since snapshot() would lag. Call before feed().
  void use_cores(size_t cores);
  // These two also come before feed(), and rule out forget_through().
  void use_stored(FoundAnalysis found);
  void keep_with(AnalysisKeeper& keeper);

  void feed(std::string_view bytes) override;

  // What has been read of a recording that is still running. It has no measures before the header.
  model::Profile snapshot() const;

  // Frees the samples up to this time since the recording began, and what only they needed.
  void forget_through(uint64_t time_ns);

  // Call once. Throws Error if not even the recording's header could be read.
  model::Profile finish() override;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace flame::host::flame_file
