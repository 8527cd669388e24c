#pragma once

#include <map>
#include <set>
#include <string>

#include "agent/output/record_writer.h"

namespace flame::agent::preload {

enum class Missed { kNotLoaded, kBypassed, kOtherRelease, kTooMany, kTaken, kUnreachable, kLate };

// The programs whose heaps the recording lacks, for one notice of each cause.
class MissedHeaps {
 public:
  void add(Missed why, const std::string& program);
  void report(output::RecordWriter& writer) const;

 private:
  std::map<Missed, std::set<std::string>> programs_;
};

}  // namespace flame::agent::preload
