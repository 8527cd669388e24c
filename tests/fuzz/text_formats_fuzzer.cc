#include <algorithm>
#include <cmath>
#include <sstream>

#include "host/profiling/export/folded.h"
#include "host/profiling/export/perf_script_writer.h"
#include "host/profiling/import/text/perf_script_reader.h"
#include "host/profiling/import/text/pprof_legacy.h"
#include "host/profiling/input/input_formats.h"
#include "host/scores/import/log_boards.h"
#include "host/scores/model/metrics.h"
#include "tests/fuzz/importing.h"

using namespace flame;
using namespace flame::test;

namespace {

std::string folded(const std::optional<host::model::Profile>& profile) {
  if (!profile) return "refused";
  std::ostringstream out;
  host::exporter::write_folded(out, *profile, profile->measures[0]);
  return out.str();
}

void check_export(const host::model::Profile& profile) {
  std::ostringstream out;
  host::exporter::write_perf_script(out, profile, profile.measures[0]);
  const std::optional<host::model::Profile> back =
      try_import(*host::text::make_perf_script_reader("out"), out.str());
  require(back && host::model::total_weight(back->measures[0]) ==
                      host::model::total_weight(profile.measures[0]),
          "an export keeps the weight");
}

void read_profile(std::string_view text) {
  const auto recognizes = [&](const host::input::InputFormat& format) {
    return format.recognizes(text);
  };
  const host::input::InputFormat& format =
      *std::ranges::find_if(host::input::input_formats(), recognizes);
  constexpr size_t kTextFormats = 3;  // The last. The others have fuzzers of their own.
  if (&format < host::input::input_formats().last(kTextFormats).data()) return;

  const std::optional<host::model::Profile> whole = try_import(*format.open({"in"}), text);
  const std::optional<host::model::Profile> pieced =
      try_import(*format.open({"in"}), text, 1 + text.size() % 9);
  require(folded(whole) == folded(pieced), "the size of the pieces changes nothing");
  if (whole) check_export(*whole);
}

void recognize_legacy_pprof(std::string_view text) try {
  host::text::refuse_legacy_pprof(text, "in");
} catch (const base::Error& error) {
  require(std::string_view(error.what()).find("pprof") != std::string_view::npos,
          "a legacy profile is refused by name");
}

void read_logs(std::string_view text) try {
  namespace importer = host::scores::importer;
  const host::scores::BoardScores board =
      importer::board_of_logs("in", {importer::read_log_file(text, "in")}, {});
  require(host::support::valid_utf8(board.name) == board.name, "a name is UTF-8");
  if (!board.scores.empty()) {
    const auto clock = figures_of(board.scores.back(), board).clock;
    require(!clock || clock->mhz > 0, "a clock is positive");
  }
  for (const host::scores::Score& score : board.scores) {
    require(!score.valid() || (score.value > 0 && std::isfinite(score.value)),
            "a valid score is positive and finite");
    const std::string words =
        score.invalid_reason + score.cores + score.program + score.compiler + score.flags;
    require(host::support::valid_utf8(words) == words, "text is UTF-8");
  }
} catch (const base::Error&) {
  return;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size == 0) return 0;
  read_profile(as_text(data, size));
  recognize_legacy_pprof(as_text(data, size));
  read_logs(as_text(data, size));
  return 0;
}
