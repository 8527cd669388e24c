// Secrets are planted where a user has them, and looked for in all that the user may hand on.

#include <gmock/gmock.h>

#include <filesystem>

#include "common/wire/packet.h"
#include "common/wire/shareable.h"
#include "proto/recording.pb.h"
#include "tests/support/programs.h"

namespace flame::test {
namespace {

using testing::HasSubstr;

// Every secret has this in it.
constexpr char kSecret[] = "hunter2";
constexpr char kProgram[] = "program-of-a-long-name";

Arguments operator+(Arguments first, const Arguments& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::vector<wire::Batch> batches_of(const std::string& recording) {
  wire::PacketSplitter splitter("the recording");
  splitter.feed(recording);
  wire::DataPacketDecoder decoder;
  std::vector<wire::Batch> batches;
  while (const std::optional<wire::Packet> packet = splitter.next()) {
    if (packet->kind != wire::PacketKind::kData) continue;
    batches.emplace_back().ParseFromString(std::string(decoder.decode(*packet).value()));
  }
  return batches;
}

class Privacy : public testing::Test {
 protected:
  Privacy() { std::filesystem::copy(unstripped_workloads() + "/wander", user.home() / kProgram); }

  RunResult command(const Arguments& arguments) const {
    RunResult result =
        run(arguments, user.options({.environment = {{"API_KEY", "hunter2-in-the-environment"},
                                                     {"FLAME_TOKEN", "hunter2-as-the-token"}}}));
    EXPECT_EQ(result.status, 0) << testing::PrintToString(arguments) << result;
    return result;
  }
  std::string flamehost(const Arguments& arguments) const {
    return command(Arguments{flamehost_path()} + arguments).out;
  }

  std::string unpacked(const std::string& name) const {
    if (name.ends_with(".gz")) return command({"gzip", "-dc", name}).out;
    std::string bytes = read_file(user.home() / name);
    if (!name.ends_with(".flame")) return bytes;
    for (const wire::Batch& batch : batches_of(bytes)) bytes += batch.SerializeAsString();
    return bytes;
  }

  // Finding `known` shows that the text can be searched.
  static void expect_clean(const std::string& what, const std::string& text,
                           const std::string& known) {
    EXPECT_NE(text.find(known), std::string::npos) << what << " lacks " << known;
    const size_t at = text.find(kSecret);
    EXPECT_EQ(at, std::string::npos) << what << ": " << text.substr(at - std::min(at, 60UL), 120);
  }

  void expect_clean_outputs(const std::string& input, const std::string& known = "go_left",
                            const Arguments& flags = {}) const {
    const std::vector<Arguments> writers = {{"flame", input, "-o", "out.html"},
                                            {"flame", input, "-o", "out.svg"},
                                            {"export", input, "-f", "folded", "-o", "out.txt"},
                                            {"export", input, "-f", "pprof", "-o", "out.gz"},
                                            {"export", input, "-f", "speedscope", "-o", "out.json"},
                                            {"export", input, "-f", "perf-script", "-o", "out.txt"},
                                            {"diff", input, input, "-o", "diff.html"},
                                            {"diff", input, input, "-o", "diff.svg"},
                                            {"diff", input, input, "-o", "diff.csv"}};
    for (const Arguments& writer : writers) {
      flamehost(writer + flags);
      expect_clean(testing::PrintToString(writer), unpacked(writer.back()), known);
    }
    for (const Arguments& printer : std::vector<Arguments>{{"report", input, "--callers"},
                                                           {"report", input, "--json"},
                                                           {"diff", input, input, "--json"}}) {
      expect_clean(testing::PrintToString(printer), flamehost(printer + flags), known);
    }
  }

  Workstation user;
  // It is sampled just a few times, since each of its stacks makes 1,500 boxes.
  Arguments started{std::string("./") + kProgram, "0.1", "--password=hunter2"};
};

TEST_F(Privacy, ANewRecordingHoldsOnlyTheNameOfItsProgram) {
  const std::string printed =
      flamehost(Arguments{"connect", "local", "-o", "run.flame", "--"} + started);
  expect_clean("the table", printed, "spin");
  expect_clean("the page", unpacked("run.html"), kProgram);
  expect_clean("the recording", unpacked("run.flame"), kProgram);
  expect_clean_outputs("run.flame");
  expect_clean("annotate", flamehost({"annotate", "run.flame", "spin"}), "spin");
  expect_clean("annotate --json", flamehost({"annotate", "run.flame", "spin", "--json"}), "spin");
}

TEST_F(Privacy, NeitherAShellsScriptNorItsOutputNorAVariableIsRecorded) {
  for (const Arguments& words : {Arguments{"sh", "-c", "KEY=hunter2; echo $KEY $API_KEY >&2"},
                                 Arguments{"env", "KEY=hunter2", "true"}}) {
    // With no samples, a notice names the target too.
    flamehost(Arguments{"connect", "local", "-F", "1", "--force", "-o", "a.flame", "--"} + words);
    expect_clean("the recording", unpacked("a.flame"), words[0]);
    expect_clean("the page", unpacked("a.html"), words[0] + " on ");
    expect_clean("stat", flamehost(Arguments{"stat", "local", "--json", "--"} + words), words[0]);
  }
}

TEST_F(Privacy, TheCommandLineInARecordingOfTheLastReleaseStaysThere) {
  command(Arguments{flameagent_path(), "record", "-o", "new.flame", "--"} + started);
  std::vector<wire::Batch> batches = batches_of(read_file(user.home() / "new.flame"));
  const std::string target = "the whole system during /opt/app --password=hunter2";
  batches.at(0).mutable_records(0)->mutable_header()->set_target(target);
  wire::Notice& notice = *batches[0].add_records()->mutable_notice();
  notice.set_code("no-samples");
  notice.set_text("no cycles samples arrived: " + target + " hardly ran or hardly caused it");
  std::string bytes = wire::preamble();
  wire::DataPacketEncoder encoder;
  for (const wire::Batch& batch : batches) bytes += encoder.encode(batch.SerializeAsString());
  write_file(user.home() / "old.flame", bytes);

  expect_clean_outputs("old.flame");
  flamehost({"pack", "old.flame", "-o", "packed.flame"});
  expect_clean("pack", unpacked("packed.flame"), "during app");
  expect_clean("annotate", flamehost({"annotate", "old.flame", "spin", "--json"}),
               "arrived: the whole system during app hardly ran");
}

TEST_F(Privacy, TheCommandLineInAPprofOfTheLastReleaseStaysThere) {
  command(Arguments{flameagent_path(), "record", "-o", "run.flame", "--"} + started);
  flamehost({"export", "run.flame", "-f", "pprof", "-o", "new.gz"});
  std::string bytes = unpacked("new.gz");
  const std::string comment = std::string("target: ") + kProgram;
  const std::string old_comment = "target: app --password=hunter2";
  ASSERT_EQ(comment.size(), old_comment.size());
  write_file(user.home() / "old.pb",
             bytes.replace(bytes.find(comment), comment.size(), old_comment));
  expect_clean_outputs("old.pb");
}

TEST_F(Privacy, TheCommandLineOfPerfStaysInItsFiles) {
  const Arguments record = {"perf", "record", "--no-bpf-event", "-N", "-e", "cpu-clock:u", "-F99"};
  if (run(record + started, user.options()).status != 0) GTEST_SKIP() << "perf cannot record here";
  expect_clean_outputs("perf.data", "spin");
  EXPECT_THAT(flamehost({"report", "perf.data", "--json"}),
              HasSubstr(std::string(R"("target": ")") + kProgram + '"'));

  const std::string script = command({"perf", "script", "--header"}).out;
  ASSERT_THAT(script, HasSubstr(kSecret));
  write_file(user.home() / "script.txt", "$ perf record ./app --password=hunter2\n" + script);
  expect_clean_outputs("script.txt", "spin");
}

TEST_F(Privacy, TheHomeDirectoryIsNotNamed) {
  const Arguments stripped = {stripped_workloads() + "/wander", "0.1"};
  command(Arguments{flameagent_path(), "record", "-o", "run.flame", "--"} + stripped);
  // The symbols are of another program, which a warning says.
  const std::string home = user.home() / kSecret;
  std::filesystem::create_directory(home);
  std::filesystem::copy(unstripped_workloads() + "/threads", home + "/wander");
  for (const Arguments& printer :
       std::vector<Arguments>{{"report", "--json"},
                              {"flame", "-o", "out.html"},
                              {"flame", "-o", "out.svg"},
                              {"export", "-f", "pprof", "-o", "out.gz"}}) {
    const RunResult result =
        user.flamehost(printer + Arguments{"run.flame", "-s", home + "/wander"},
                       {.environment = {{"HOME", home}}});
    ASSERT_THAT(result.err, HasSubstr(home));
    expect_clean(printer.back(), result.out.empty() ? unpacked(printer.back()) : result.out,
                 "~/wander");
  }
}

TEST_F(Privacy, TheNameOfAnSshUserIsInNoResult) {
  write_file(user.home() / "ssh", R"(for last; do :; done; exec sh -c "$last")");
  const Arguments board = {"ssh://hunter2@board", "--ssh", "sh ssh"};
  expect_clean("stat", flamehost(Arguments{"stat"} + board + Arguments{"--json", "--", "true"}),
               "ssh://board");
}

TEST(Shareable, AHeaderKeepsOnlyTheProgramAndWhatBoardsOfAKindShare) {
  const std::pair<std::string, std::string> targets[] = {
      {"./app --password=x", "app"},
      {"sh -c cat /etc/key", "sh"},
      {"process 7 --password=x", "process"},
      {"the whole system", "the whole system"},
      {"the whole system during sleep 5", "the whole system during sleep"},
      {"processes 1 (init), 20 (Web Content)", "processes 1 (init), 20 (Web Content)"},
      {wire::program_name("/opt/my app"), "\"my app\""}};
  wire::Header header;
  header.mutable_board()->mutable_facts()->set_cpuinfo(
      "machine\t: x\n\nSerial\t\t: 1\nchip serial : 2\nChip ID: 3\neth0 MAC : 4\nmarchid : 5");
  for (const auto& [stored, shared] : targets) {
    header.set_target(stored);
    wire::make_shareable(header);
    EXPECT_EQ(header.target(), shared);
  }
  EXPECT_EQ(header.board().facts().cpuinfo(), "machine\t: x\n\nmarchid : 5");
}

}  // namespace
}  // namespace flame::test
