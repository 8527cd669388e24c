#pragma once

#include <ostream>

#include "host/stat/tally.h"

namespace flame::host::stat {

struct StatSubject {
  std::string board;
  std::string target;  // In the agent's words.
  bool is_whole_system = false;
};

struct StatInterval {
  Tally tally;
  double end_s = 0;  // Since counting began.
  bool is_first = false;
};

struct StatResult {
  Tally tally;
  std::vector<wire::End> ends;  // One for each run.
  std::vector<std::string> warnings;
};

void write_interval_table(std::ostream& out, const StatSubject& subject,
                          const StatInterval& interval);
void write_stat_table(std::ostream& out, const StatSubject& subject, const StatResult& result);

// Each is one line, so that intervals and their total make JSON Lines.
void write_interval_json(std::ostream& out, const StatSubject& subject,
                         const StatInterval& interval);
void write_stat_json(std::ostream& out, const StatSubject& subject, const StatResult& result);

}  // namespace flame::host::stat
