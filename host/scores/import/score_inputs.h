#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "host/scores/model/scores.h"

namespace flame::host::scores::importer {

// Reads .bench files, reference programs' logs, and directories of logs; "-" is standard input.
//
// A file of logs is one board. So is a directory, and so are the files of one directory that are
// named for a program alone (dhrystone.txt, cpuinfo.txt), since such a name says nothing of the
// board. Of such files, one that cannot be read is left out with a warning. Several logs of
// sbc-bench are a board each. `user_mhz` is the clock of the inputs that know least of their own.
// `mhz_by_name` is by a path, a file's stem or a directory's name. Throws Error for an input that
// holds no results.
std::vector<BoardScores> read_score_inputs(const std::vector<std::string>& inputs,
                                           std::optional<double> user_mhz,
                                           const std::map<std::string, double>& mhz_by_name = {});

}  // namespace flame::host::scores::importer
