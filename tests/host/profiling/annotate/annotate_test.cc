#include <gmock/gmock.h>
#include <sys/stat.h>

#include <nlohmann/json.hpp>

#include "host/profiling/annotate/function_choice.h"
#include "host/profiling/annotate/instructions.h"
#include "host/profiling/annotate/page_source.h"
#include "tests/host/profiling/views/sketch.h"
#include "tests/support/errors.h"
#include "tests/support/programs.h"

namespace flame::test {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::Pair;

class Choice : public testing::Test {
 protected:
  Choice() {
    for (const char* name :
         {"parse", "parse.cold", "json::parse", "dsp::Window<float>::slide",
          "dsp::Window<int>::slide", "Key::operator<", "Key::operator()",
          "(anonymous namespace)::hash", "name[abi:cxx11]", "app+0x10", "read_[k]"}) {
      sketch_.add("app", {"main", name}, 1);
    }
    sketch_.frame("filtered_out", 99);
  }

  std::vector<std::string> meant_by(const std::string& query) {
    const host::model::Profile& profile = sketch_.profile();
    std::vector<std::string> names;
    for (const host::model::FrameId frame :
         host::annotate::frames_named(profile, sketch_.measure(), query)) {
      names.push_back(profile.strings[profile.frames[frame].function]);
    }
    return names;
  }

  std::string refusal_of(const std::string& query) {
    return error_of([&] { meant_by(query); });
  }

  host::views::Sketch sketch_;
};

TEST_F(Choice, PrefersTheExactNameWithItsParts) {
  EXPECT_THAT(meant_by("parse"), ElementsAre("parse", "parse.cold"));
  EXPECT_THAT(meant_by("parse.cold"), ElementsAre("parse", "parse.cold"));
  EXPECT_THAT(meant_by("read_[k]"), ElementsAre("read"));
}

TEST_F(Choice, TakesCppNamesHoweverTheyAreSpelled) {
  EXPECT_THAT(meant_by("json::parse(std::function<void (int)>) const"), ElementsAre("json::parse"));
  EXPECT_THAT(meant_by("_ZN4json5parseEi"), ElementsAre("json::parse"));
  EXPECT_THAT(meant_by("slide"), testing::SizeIs(2));
  EXPECT_THAT(meant_by("Window< int >::slide"), ElementsAre("dsp::Window<int>::slide"));
  EXPECT_THAT(meant_by("operator<"), ElementsAre("Key::operator<"));
  EXPECT_THAT(meant_by("operator()"), ElementsAre("Key::operator()"));
  EXPECT_THAT(meant_by("operator()(int)"), ElementsAre("Key::operator()"));
  EXPECT_THAT(meant_by("hash"), ElementsAre("(anonymous namespace)::hash"));
  EXPECT_THAT(meant_by("name"), ElementsAre("name[abi:cxx11]"));
}

TEST_F(Choice, SaysWhyNothingFits) {
  EXPECT_THAT(refusal_of("Hsah"), HasSubstr("did you mean (anonymous namespace)::hash?"));
  EXPECT_THAT(refusal_of("Window"), HasSubstr("did you mean dsp::Window<float>::slide, dsp::"));
  EXPECT_THAT(refusal_of("zzzzzzzzzz"), HasSubstr("the hottest are "));
  EXPECT_THAT(refusal_of("app+0x10"), HasSubstr("no symbol"));
  EXPECT_THAT(refusal_of("filtered_out"), HasSubstr("fewer filters"));
}

TEST_F(Choice, AsksForVmlinuxForAKernelFunction) {
  const host::annotate::SourceTree sources({}, host::annotate::SourceTree::Readers::kUser);
  const auto annotate_read = [&] {
    return host::annotate::annotate(sketch_.profile(), sketch_.measure(), {"read"}, sources);
  };
  EXPECT_THAT(annotate_read().warnings.at(0).text, HasSubstr("--vmlinux"));
  for (host::model::Frame& frame : sketch_.profile().frames) frame.file = host::model::kEmptyString;
  EXPECT_THAT(error_of(annotate_read), HasSubstr("--vmlinux"));
}

host::binaries::BinaryFiles files_of(const std::shared_ptr<host::binaries::ElfFile>& file) {
  return {file, {file}};
}

class Source : public testing::Test {
 protected:
  host::annotate::Excerpt excerpt(const std::string& file,
                                  const host::annotate::SourceFlags& flags = {}) const {
    return host::annotate::SourceTree(flags, readers_).excerpt(file, binary_, {1}, 9);
  }

  std::string warning_for(const std::string& file,
                          const host::annotate::SourceFlags& flags = {}) const {
    return excerpt(file, flags).warning.value_or(host::model::Warning{}).text;
  }

  // Older than any binary.
  std::string write(const std::string& name, std::string_view text) const {
    write_file(directory_ / name, text);
    fs::last_write_time(directory_ / name, fs::last_write_time(program_) - std::chrono::hours(1));
    return directory_ / name;
  }

  TempDir directory_;
  std::string program_ = unstripped_workloads() + "/hot-lines";
  host::binaries::BinaryFiles binary_ = files_of(host::binaries::ElfFile::open(program_));
  host::annotate::SourceTree::Readers readers_ = host::annotate::SourceTree::Readers::kUser;
};

TEST_F(Source, IsShownAsAnEditorWouldAndCannotDriveATerminal) {
  const host::annotate::Excerpt shown =
      excerpt(write("a.c", "\xEF\xBB\xBFone\r\n\té\tx \r\n\rcaf\xE9;\n\x1b[2J\nend"));
  EXPECT_THAT(shown.lines, ElementsAre(Pair(1, "one"), Pair(2, "        é       x"), Pair(3, ""),
                                       Pair(4, testing::StartsWith("caf\uFFFD")),
                                       Pair(5, "\\x1b[2J"), Pair(6, "end")));
  EXPECT_FALSE(shown.warning);
}

TEST_F(Source, IsFoundWhereItHasMovedTo) {
  write("new/src/a.c", "moved");
  write("other/a.c", "longest");
  const std::string map = "/ci/app/=" + directory_ / "new";
  const auto text = [&](const std::string& file, const host::annotate::SourceFlags& flags) {
    return excerpt(file, flags).lines[1];
  };
  EXPECT_EQ(text("/ci/app/build/../src/a.c", {{map}}), "moved");
  EXPECT_EQ(text("./src/a.c", {{".=" + directory_ / "new"}}), "moved");
  EXPECT_EQ(text("/ci/app/src/a.c", {{map, "/ci/app/src=" + directory_ / "other"}}), "longest");
  EXPECT_EQ(text("/ci/app/src/a.c", {.prefix = directory_ / "new", .prefix_strip = 2}), "moved");
  EXPECT_THAT(warning_for("/ci/apple/src/a.c", {{map}}),
              AllOf(HasSubstr("/ci/apple"), HasSubstr("--source-map")));
  EXPECT_THAT(error_of([&] { excerpt("a.c", {{"/ci"}}); }), HasSubstr("OLD=NEW"));
  EXPECT_THAT(error_of([&] { excerpt("a.c", {{map + "x"}}); }), HasSubstr("No such file"));
}

TEST_F(Source, ThatMayHaveChangedSaysSo) {
  const std::string file = write("a.c", "one\n");
  EXPECT_EQ(
      host::annotate::SourceTree({}, readers_).excerpt(file, binary_, {2}, 0).warning.value().code,
      "source-changed");
  fs::last_write_time(file, fs::last_write_time(program_) + std::chrono::hours(1));
  EXPECT_THAT(warning_for(file), HasSubstr("newer than the binary"));
  EXPECT_EQ(excerpt(file).lines[1], "one");
}

TEST_F(Source, IsReadOnlyFromRegularTextFiles) {
  ASSERT_EQ(mkfifo((directory_ / "pipe.c").c_str(), 0600), 0);
  EXPECT_THAT(warning_for(directory_ / "pipe.c"), HasSubstr("not a regular file"));
  EXPECT_THAT(warning_for(directory_.path()), HasSubstr("not a regular file"));
  EXPECT_THAT(warning_for(write("wide.c", std::string("a\0b\0", 4))), HasSubstr("not source text"));
}

TEST_F(Source, ThatIsPassedOnMustLookLikeSource) {
  readers_ = host::annotate::SourceTree::Readers::kAnyone;
  fs::create_symlink(write("notes.txt", "private"), directory_ / "link.c");
  EXPECT_THAT(excerpt(directory_ / "notes.txt").lines, IsEmpty());
  EXPECT_THAT(excerpt(directory_ / "link.c").lines, IsEmpty());
  EXPECT_EQ(excerpt(write("a.CPP", "code")).lines[1], "code");
}

TEST_F(Source, ThatABoardNamesIsPassedOnOnlyFromDirectoriesThatTheUserNames) {
  readers_ = host::annotate::SourceTree::Readers::kAnyone;
  binary_ = files_of(host::binaries::ElfFile::from_memory(read_file(program_), "/usr/bin/app"));
  const std::string outside = write("private/b.c", "private");
  write("src/a.c", "code");
  fs::create_symlink(outside, directory_ / "src/link.c");
  const host::annotate::SourceFlags flags{{"/ci=" + directory_ / "src"}};
  EXPECT_EQ(excerpt("/ci/a.c", flags).lines[1], "code");
  for (const std::string& file : {outside, std::string("/ci/link.c"), "/ci/.." + outside}) {
    EXPECT_THAT(excerpt(file, flags).lines, IsEmpty()) << file;
    EXPECT_THAT(warning_for(file, flags), HasSubstr("only debug data from the board")) << file;
  }
}

// The listing of main, with a sample at its first byte.
std::string listing_of_main(const std::string& arch,
                            const host::annotate::ObjdumpOptions& options) {
  const host::binaries::BinaryFiles files =
      files_of(host::binaries::ElfFile::open(unstripped_workloads(arch) + "/hot-lines"));
  const host::symbolize::SymbolTable symbols(files);
  const uint64_t address =
      std::ranges::find(symbols.all(), "main", &host::symbolize::FunctionSymbol::name)->address;
  host::annotate::AnnotatedFunction function{.name = "main", .sampled_addresses = {{address, {1}}}};
  function.source = host::symbolize::Symbolizer(files).symbolize(address).at(0);
  std::string listing;
  for (const auto& instruction :
       host::annotate::BinaryCode(files).instructions_of(function, options)) {
    listing += instruction.text + "\n";
  }
  return listing;
}

TEST(Instructions, ComeFromGnuOrLlvmWithOurOwnLabels) {
  for (const char* arch : {"native", "riscv64", "aarch64"}) {
    for (const char* program : {"", "llvm-objdump"}) {
      EXPECT_THAT(
          listing_of_main(arch, {program}),
          AllOf(HasSubstr(" <second_copy>\n"), HasSubstr(" <drand48@plt>\n"),
                HasSubstr(" <main+0x"), Not(HasSubstr("unknown")), Not(HasSubstr("origin"))))
          << arch << " " << program;
    }
  }
  EXPECT_THAT(listing_of_main("riscv64", {.style = "no-aliases"}), HasSubstr("c.jr"));
  EXPECT_THAT(error_of([] { listing_of_main("riscv64", {"aarch64-linux-gnu-objdump"}); }),
              AllOf(HasSubstr("aarch64-linux-gnu-objdump failed"), HasSubstr("for riscv64")));
}

class Command : public testing::Test {
 protected:
  void record(const Arguments& command) {
    Arguments words{"connect", "local", "-F", "999", "-o", "run.flame", "--"};
    words.insert(words.end(), command.begin(), command.end());
    const RunResult result = user_.flamehost(words);
    ASSERT_EQ(result.status, 0) << result;
  }

  void record_hot_lines() { record({stripped_workloads() + "/hot-lines", "12"}); }

  RunResult annotated(Arguments words, const RunOptions& options = {}) const {
    words.insert(words.begin(), {"annotate", "run.flame"});
    return user_.flamehost(words, options);
  }

  Json functions(Arguments words) const {
    words.emplace_back("--json");
    const RunResult result = annotated(words);
    EXPECT_EQ(result.status, 0) << result;
    return Json::parse(result.out).at("functions");
  }

  void tool(const Arguments& words) const { output_of(words, user_.options()); }

  Workstation user_;
  std::string symbols_ = unstripped_workloads() + "/hot-lines";
};

std::set<std::string> sampled_symbols(const Json& function) {
  std::set<std::string> symbols;
  for (const Json& instruction : function.at("instructions")) {
    if (instruction.at("total") > 0) symbols.insert(instruction.at("symbol").get<std::string>());
  }
  return symbols;
}

TEST_F(Command, TellsNamesakesApartAndJoinsInlinedCopies) {
  record_hot_lines();
  const Json twins = functions({"crunch", "-s", symbols_});
  ASSERT_EQ(twins.size(), 2U);
  EXPECT_THAT(twins[0]["lines"][0]["text"], HasSubstr("the hot line"));
  EXPECT_THAT(twins[1]["lines"][0]["text"], HasSubstr("all of the twin"));
  const Json report =
      Json::parse(user_.flamehost({"report", "run.flame", "-s", symbols_, "--json"}).out);
  EXPECT_EQ(twins[0]["name"], "crunch (hot_lines.c)");
  EXPECT_EQ(twins[1]["name"], "crunch (hot_lines_twin.c)");
  for (const Json& twin : twins) {
    const Json& rows = report["functions"];
    const auto row = std::find_if(rows.begin(), rows.end(),
                                  [&](const Json& each) { return each["name"] == twin["name"]; });
    ASSERT_TRUE(row != rows.end()) << twin["name"];
    for (const char* key : {"self", "total"}) EXPECT_EQ((*row)[key], twin[key]);
  }
  EXPECT_EQ(functions({"crunch", "-s", symbols_, "--file", "hot_lines_twin.c", "-d", "hot-lines"}),
            Json::array({twins[1]}));
  EXPECT_THAT(annotated({"crunch", "-s", symbols_, "-d", "libc.so.6"}).err,
              HasSubstr("it was sampled in"));

  const Json blend = functions({"blend", "-s", symbols_});
  ASSERT_EQ(blend.size(), 1U);
  EXPECT_THAT(blend[0]["lines"][0]["text"], HasSubstr("all of blend"));
  EXPECT_THAT(sampled_symbols(blend[0]), ElementsAre("crunch", "second_copy"));

  const std::string text = annotated({"crunch", "-s", symbols_}).out;
  EXPECT_THAT(text, testing::ContainsRegex("Hottest lines\n[^\n]*the hot line"));
  EXPECT_THAT(text,
              testing::ContainsRegex("10%, inlined\n([^\n]*\\|[^\n]*\n)*[^\n]*; inlined blend"));
}

TEST_F(Command, GivesWhatItCanWithoutObjdumpOrDebugData) {
  record_hot_lines();
  const RunResult lines =
      annotated({"crunch", "-s", symbols_}, {.environment = {{"PATH", user_.home() / "none"}}});
  EXPECT_EQ(lines.status, 0);
  EXPECT_THAT(lines.out, AllOf(HasSubstr("the hot line"), Not(HasSubstr("add "))));
  EXPECT_THAT(lines.err, AllOf(HasSubstr("install the package binutils-"), HasSubstr("--objdump")));

  tool({"objcopy", "--strip-debug", symbols_, "symbols-only"});
  const RunResult code = annotated({"crunch", "-s", "symbols-only"});
  EXPECT_THAT(code.out, testing::ContainsRegex("Hottest instructions\n(.*\n)*.*<spin>"));
  EXPECT_THAT(code.err, HasSubstr("no line numbers"));

  tool({"objcopy", "--only-keep-debug", symbols_, "./-odd name.debug"});
  EXPECT_EQ(functions({"crunch", "--symbols=-odd name.debug"}),
            functions({"crunch", "-s", symbols_}));

  const RunResult stripped = annotated({"crunch"});
  EXPECT_EQ(stripped.status, 1);
  EXPECT_THAT(stripped.err, HasSubstr("-s"));
}

TEST_F(Command, JoinsColdPartsAndCountsRecursionOnce) {
  write_file(user_.home() / "parts.c", R"(
    volatile long sink;
    __attribute__((cold, noipa)) void rare(void) { for (int i = 0; i < 50000000; ++i) sink = i; }
    __attribute__((noipa)) void work(int depth) {
      if (depth == 0) { rare(); sink = 2; return; }
      work(depth - 1);
      sink = 1;
    }
    int main(void) { for (int i = 0; i < 4; ++i) work(5); }
  )");
  tool({"gcc", "-O2", "-g", "-freorder-blocks-and-partition", "parts.c", "-o", "parts"});
  record({user_.home() / "parts"});
  const Json work = functions({"work"}).at(0);
  EXPECT_THAT(work["lines"][0]["text"], HasSubstr("rare()"));
  EXPECT_THAT(sampled_symbols(work), testing::Contains(testing::StartsWith("work.cold")));
  EXPECT_THAT(work["instructions"].dump(), HasSubstr(R"("symbol":"work")"));
  EXPECT_LE(work["total"], functions({"main"}).at(0)["total"]);
}

TEST_F(Command, EmbedsSourceOnlyWhenAskedAndOnlyWhatWasSampled) {
  record_hot_lines();
  user_.flamehost({"flame", "run.flame", "-s", symbols_, "-o", "plain.html"});
  EXPECT_THAT(read_file(user_.home() / "plain.html"), Not(HasSubstr("the hot line")));
  const RunResult result =
      user_.flamehost({"flame", "run.flame", "-s", symbols_, "--source", "-o", "a.html"});
  EXPECT_THAT(result.err, AllOf(HasSubstr("lines of source"), HasSubstr("hot_lines_twin.c")));
  EXPECT_THAT(read_file(user_.home() / "a.html"),
              AllOf(HasSubstr("the hot line"), Not(HasSubstr("#define LOOP"))));
  EXPECT_EQ(user_.flamehost({"flame", "run.flame", "--source", "-o", "a.svg"}).status, 2);
}

TEST_F(Command, RefusesFoldedText) {
  const RunResult result = user_.flamehost({"annotate", "-", "main"}, {.input = "app;main 3\n"});
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.err, HasSubstr("folded text, which has no addresses"));
}

}  // namespace
}  // namespace flame::test
