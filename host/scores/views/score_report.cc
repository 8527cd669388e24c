#include "host/scores/views/score_report.h"

#include "host/scores/views/writers.h"

namespace flame::host::scores::views {

void write_score_report(std::ostream& out, const std::vector<BoardScores>& boards,
                        ScoreFormat format) {
  switch (format) {
    case ScoreFormat::kTable:
    case ScoreFormat::kFullTable:
      return write_score_table(out, boards, format == ScoreFormat::kFullTable);
    case ScoreFormat::kJson:
      return write_score_json(out, boards);
    case ScoreFormat::kCsv:
      return write_score_csv(out, boards);
    case ScoreFormat::kMarkdown:
      return write_score_markdown(out, boards);
    case ScoreFormat::kHtml:
      return write_score_html(out, boards);
  }
}

}  // namespace flame::host::scores::views
