#include "host/profiling/import/text/pprof_legacy.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "common/base/error.h"
#include "common/base/strings.h"
#include "host/profiling/import/text/text_importer.h"
#include "host/support/text.h"

namespace flame::host::text {
namespace {

constexpr size_t kLinesLookedAt = 30;

// How a line starts, in lower case and with single spaces. `*` stands for a word, `#` for a word
// that starts with a digit. The profiles are those of pprof's profile/legacy_profile.go.
struct LegacySign {
  std::string_view start, form;
  bool is_a_profile = true;
};
constexpr LegacySign kLegacySigns[] = {
    {"heap profile: #", "a heap profile in pprof's legacy text form"},
    {"--- heapz", "a heap profile in pprof's legacy text form"},
    {"--- contentionz", "a contention profile in pprof's legacy text form"},
    {"--- contention:", "a contention profile in pprof's legacy text form"},
    {"--- mutex:", "a contention profile in pprof's legacy text form"},
    {"--- threadz", "a thread profile in pprof's legacy text form"},
    {"--- thread * (name:", "a thread profile in pprof's legacy text form"},
    {"* profile: total #", "a Go profile in pprof's legacy text form"},
    {"# @ #", "a profile in pprof's legacy text form"},
    {"# # @ #", "a profile in pprof's legacy text form"},
    {"periodtype:", "what pprof -raw prints", false},
    {"showing nodes accounting for", "a report that pprof printed", false},
};

bool shows(const LegacySign& sign, const std::vector<std::string_view>& words) {
  const std::vector<std::string_view> wanted = base::split(sign.start, " ");
  return words.size() >= wanted.size() &&
         std::equal(wanted.begin(), wanted.end(), words.begin(), [](auto pattern, auto word) {
           return pattern == "*" || pattern == word ||
                  (pattern == "#" && support::consists_of(word.substr(0, 1), "0123456789"));
         });
}

// gperftools' header is the words 0 and 3, in the program's size and byte order.
bool is_legacy_cpu_profile(std::string_view start) {
  for (const size_t word_bytes : {4, 8}) {
    for (const size_t three_at : {word_bytes, 2 * word_bytes - 1}) {
      std::string header(2 * word_bytes, '\0');
      header[three_at] = 3;
      if (start.starts_with(header)) return true;
    }
  }
  return false;
}

[[noreturn]] void refuse_form(const std::string& source, std::string_view form, bool is_a_profile) {
  throw base::Error(fmt::format("{} is {}, which is not read; {}", source, form,
                                is_a_profile
                                    ? "convert it with pprof -proto PROGRAM FILE > profile.pb.gz"
                                    : "give the profile that pprof read"));
}

}  // namespace

void refuse_legacy_pprof(std::string_view start, const std::string& source) {
  if (is_legacy_cpu_profile(start)) {
    refuse_form(source, "a CPU profile in pprof's legacy binary form, as gperftools writes it",
                true);
  }
  std::vector<std::string> lines = first_lines(start);
  lines.resize(std::min(lines.size(), kLinesLookedAt));
  for (const std::string& line : lines) {
    if (line.find(';') != support::kAbsent) continue;
    const std::string lower = support::ascii_lower(line);
    const std::vector<std::string_view> words = base::split(lower, " \t");
    for (const LegacySign& sign : kLegacySigns) {
      if (shows(sign, words)) refuse_form(source, sign.form, sign.is_a_profile);
    }
  }
}

}  // namespace flame::host::text
