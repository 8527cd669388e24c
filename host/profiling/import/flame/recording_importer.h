#pragma once

#include <functional>
#include <optional>

#include "host/profiling/import/flame/analysis_packets.h"
#include "host/profiling/import/flame/recording_analyzer.h"
#include "host/support/spool.h"

namespace flame::host::flame_file {

struct ImportOptions {
  // Gives all of the input's bytes once more. Empty for a stream, which is copied to a temporary
  // file instead.
  std::function<void(const std::function<void(std::string_view)>&)> reread;
  AnalysisKeeper* keeper = nullptr;
};

// Reads a recording that has ended. That takes two passes, since the stored analysis follows the
// samples that need it.
class RecordingImporter : public model::Importer {
 public:
  RecordingImporter(const std::string& source, const binaries::SearchPaths& paths,
                    ImportOptions options);

  void feed(std::string_view bytes) override;
  model::Profile finish() override;

 private:
  ImportOptions options_;
  AnalysisScanner scanner_;
  RecordingAnalyzer analyzer_;
  std::optional<support::Spool> copy_;
};

}  // namespace flame::host::flame_file
