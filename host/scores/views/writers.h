#pragma once

#include <iosfwd>
#include <vector>

#include "host/scores/model/scores.h"

namespace flame::host::scores::views {

void write_score_table(std::ostream& out, const std::vector<BoardScores>& boards, bool details);
void write_score_json(std::ostream& out, const std::vector<BoardScores>& boards);
void write_score_csv(std::ostream& out, const std::vector<BoardScores>& boards);
void write_score_markdown(std::ostream& out, const std::vector<BoardScores>& boards);
void write_score_html(std::ostream& out, const std::vector<BoardScores>& boards);

}  // namespace flame::host::scores::views
