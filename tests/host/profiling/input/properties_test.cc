#include "tests/support/properties.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "common/base/error.h"
#include "host/profiling/export/perf_script_writer.h"
#include "host/profiling/export/pprof_writer.h"
#include "host/profiling/export/speedscope.h"
#include "host/profiling/input/input_reader.h"
#include "tests/host/profiling/import/perf_data/perf_file.h"
#include "tests/host/profiling/import/text/imported.h"
#include "tests/host/profiling/views/sketch.h"

namespace flame::test {
namespace {

using Writer = void (*)(std::ostream&, const host::model::Profile&, const host::model::Measure&);

// Of what means something in one format or another.
std::string odd_name() {
  static const std::vector<std::string> kParts = {
      "f",  "main", " ",  ";",    "#",    "```",  "$ ",   "me@pc", "\n",    "\t",   "\x1b[2J",
      "\"", "\\",   " 1", "(/a)", "处理", "\xff", "1.5:", "@[",    "+0x10", "_[k]", {'\0'}};
  std::string name;
  for (size_t parts = 1 + any_below(3); parts > 0; --parts) {
    name += kParts[any_below(kParts.size())];
  }
  return name;
}

std::string plain_name() {
  return "f" + std::to_string(any_below(4)) + (any_below(2) == 0 ? "" : "(int)");
}

host::model::Profile any_profile(std::string (*any_name)()) {
  host::views::Sketch sketch;
  for (size_t rows = 2 + any_below(5); rows > 0; --rows) {
    std::vector<std::string> names(1 + any_below(4));
    for (std::string& name : names) name = any_name() + "g" + (any_below(4) == 0 ? "_[i]" : "");
    const std::string comm = any_name();
    sketch.add(comm, names, 1 + any_below(size_t{1} << any_below(36)));
  }
  return sketch.profile();
}

std::string written(Writer write, const host::model::Profile& profile) {
  std::ostringstream out;
  write(out, profile, profile.measures[0]);
  return out.str();
}

host::model::Profile imported(std::string_view bytes) {
  host::input::InputReader reader("in", {.host_root = std::nullopt});
  return host::text::import_in_pieces(reader, bytes, 100);
}

// Whether it is refused, or has a warning that the whole has not.
bool is_noticed(const std::string& whole, size_t length) try {
  const std::vector<host::model::Warning> usual = imported(whole).warnings;
  return std::ranges::any_of(
      imported(whole.substr(0, length)).warnings, [&](const host::model::Warning& w) {
        return std::ranges::count(usual, w.code, &host::model::Warning::code) == 0;
      });
} catch (const base::Error&) {
  return true;
}

TEST(RoundTrip, EveryExportKeepsTheWeightWhateverTheNames) {
  expect_property(300, [] {
    const host::model::Profile profile = any_profile(odd_name);
    for (const Writer write : {host::exporter::write_folded, host::exporter::write_perf_script,
                               host::exporter::write_pprof}) {
      const host::model::Profile back = imported(written(write, profile));
      RC_ASSERT(host::model::total_weight(back.measures[0]) ==
                host::model::total_weight(profile.measures[0]));
      RC_ASSERT(back.warnings.empty());
    }
    RC_ASSERT(host::text::as_folded(imported(written(host::exporter::write_pprof, profile))) ==
              host::text::as_folded(profile));
  });
}

TEST(RoundTrip, SpeedscopeHasEveryStackAndWeight) {
  expect_property(100, [] {
    const host::model::Profile profile = any_profile(odd_name);
    std::multimap<uint64_t, std::vector<std::string>> expected;
    const host::model::Measure& measure = profile.measures[0];
    for (size_t row = 0; row < measure.size(); ++row) {
      auto& names = expected.emplace(measure.weight[row], 0)->second;
      for (host::model::StackId id = measure.stack[row]; id != host::model::kEmptyStack;
           id = profile.stacks[id].parent) {
        const host::model::Frame& frame = profile.frames[profile.stacks[id].frame];
        names.insert(names.begin(), profile.strings[frame.function]);
      }
    }
    decltype(expected) found;
    const auto file = nlohmann::json::parse(written(host::exporter::write_speedscope, profile));
    for (const auto& thread : file.at("profiles")) {
      auto& names = found.emplace(thread.at("weights").at(0).get<uint64_t>(), 0)->second;
      for (const auto& place : thread.at("samples").at(0)) {
        names.push_back(file.at("shared").at("frames").at(place.get<size_t>()).at("name"));
      }
    }
    RC_ASSERT(found == expected);
  });
}

TEST(Prefix, OfAGzippedProfileIsRefused) {
  expect_property(200, [] {
    const std::string whole = written(host::exporter::write_pprof, any_profile(odd_name));
    RC_ASSERT_THROWS_AS(imported(whole.substr(0, any_below(whole.size()))), base::Error);
  });
}

TEST(Prefix, OfPerfDataIsNoticedUnlessAPipeEndsBetweenRecords) {
  expect_property(300, [] {
    PerfFile file;
    std::set<size_t> between_records = {file.pipe_form().size()};
    for (size_t time_ns = 1 + any_below(6); time_ns > 0; --time_ns) {
      file.sample(time_ns, 0x10);
      between_records.insert(file.pipe_form().size());
    }
    const size_t length = any_below(file.pipe_form().size());
    RC_ASSERT(between_records.contains(length) || is_noticed(file.pipe_form(), length));
    if (any_below(2) == 0) file.data = compressed(file.data, 83);
    RC_ASSERT(is_noticed(file.file_form(), any_below(file.file_form().size())));
  });
}

// Text has no mark for its end, and users drop its last newline.
TEST(Prefix, OfPerfScriptTextIsNoticedIfItEndsWithinALineOfALaterSample) {
  expect_property(500, [] {
    const std::string whole = written(host::exporter::write_perf_script, any_profile(plain_name));
    const size_t second = whole.find("\n\n") + 2;
    const size_t length = second + any_below(whole.size() - second);
    const bool ends_a_line = whole[length - 1] == '\n' || whole.substr(length - 1, 2) == ")\n";
    RC_ASSERT(ends_a_line || is_noticed(whole, length));
  });
}

TEST(Prefix, OfBpftracesMapsIsNoticedUnlessItEndsAtAValue) {
  const std::string entry = "@stacks[\n    read+4\n    el0_svc+8\n, \n    main+12\n, app]: 5\n";
  const std::string whole = entry + entry;
  for (size_t length = entry.size() + 1; length < whole.size() - 1; ++length) {
    EXPECT_TRUE(is_noticed(whole, length)) << whole.substr(0, length);
  }
}

}  // namespace
}  // namespace flame::test
