#pragma once

#include <cstdint>
#include <iosfwd>
#include <vector>

#include "host/scores/scores.h"

namespace flame {

enum class ScoreFormat : uint8_t { kTable, kJson, kCsv, kMarkdown, kHtml };

void write_score_report(std::ostream& out, const std::vector<BoardScores>& boards,
                        ScoreFormat format);

}  // namespace flame
