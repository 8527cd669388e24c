#pragma once

#include <cstdint>
#include <iosfwd>
#include <vector>

#include "host/scores/model/scores.h"

namespace flame::host::scores::views {

// kTable leaves out what the page folds away.
enum class ScoreFormat : uint8_t { kTable, kFullTable, kJson, kCsv, kMarkdown, kHtml };

void write_score_report(std::ostream& out, const std::vector<BoardScores>& boards,
                        ScoreFormat format);

}  // namespace flame::host::scores::views
