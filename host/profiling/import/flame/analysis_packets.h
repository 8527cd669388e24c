#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "common/wire/packet.h"

namespace flame::wire {
class Analysis;
}

namespace flame::host::flame_file {

// Throws Error if it is too large to store.
std::string analysis_packets(const wire::Analysis& analysis);

struct FoundAnalysis {
  std::shared_ptr<const wire::Analysis> analysis;  // Null if there is no sound one.
  bool is_damaged = false;                         // There is part of one.
};

// Picks the stored analysis out of a recording's bytes. Any sound copy of a piece will do.
class AnalysisScanner {
 public:
  explicit AnalysisScanner(std::string source) : splitter_(std::move(source)) {}

  // Throws Error on a foreign or newer preamble.
  void feed(std::string_view bytes);
  FoundAnalysis finish();

 private:
  void read_packets();

  wire::PacketSplitter splitter_;
  uint64_t file_bytes_ = 0;
  uint32_t piece_count_ = 0;
  std::map<uint32_t, std::string> pieces_;
};

}  // namespace flame::host::flame_file
