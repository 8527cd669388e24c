// The real flamehost, with its memory capped, before a board that holds the token and means harm.

#include <gmock/gmock.h>
#include <sys/stat.h>

#include <atomic>

#include "common/net/plain_socket.h"
#include "host/profiling/model/profile.h"
#include "host/support/text.h"
#include "tests/faults/hostile_replies.h"
#include "tests/faults/mock_board.h"
#include "tests/support/programs.h"

namespace flame::test {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::Not;

bool has(std::string_view text, std::string_view part) {
  return text.find(part) != text.npos;
}

// Empty if nothing in it can act on a terminal.
std::string live_control(std::string_view text) {
  if (host::support::valid_utf8(text) != text) return "bytes that are not UTF-8";
  for (const char* part :
       {"\x1b", "\a", "\b", "\r\b", "\x7f", "\u009b", "\xe2\x80\xae", "\u200f"}) {
    if (has(text, part)) return host::support::printable(part);
  }
  return text.find('\0') != text.npos ? "NUL" : "";
}

wire::Batch ended(wire::Batch batch) {
  batch.add_records()->mutable_end();
  return batch;
}

class HostileBoard : public testing::Test {
 protected:
  // Whatever `instead` does not answer gets the hostile replies.
  const std::string& start(std::function<bool(const wire::Request&, MockLink&)> instead = {}) {
    const auto answer = [this, own = std::move(instead)](const auto& request, MockLink& link) {
      if (own && own(request, link)) return;
      for (const wire::Reply& reply : hostile_replies(request)) link.send(reply);
      if (!request.has_start_recording()) return;
      wire::Reply output;
      output.mutable_command_output()->set_data(hostile_bytes());
      link.send(output);
      link.send(ended(recording_));
    };
    return board_.emplace(hostile_hello(), answer).address();
  }

  // Builds a program of one function, records one sample in it, and serves it.
  const std::string& start_with_program(const std::string& source, const std::string& entry,
                                        const Arguments& flags = {}) {
    write_file(scratch_ / "program.c", source);
    Arguments command = {"aarch64-linux-gnu-gcc", "-g", "-shared", "-nostdlib", "-Wl,--build-id",
                         "-Wl,-e," + entry,       "-o", "program", "program.c"};
    command.insert(command.end(), flags.begin(), flags.end());
    output_of(command, {.directory = scratch_.path()});
    return start_with_image(read_file(scratch_ / "program"));
  }

  const std::string& start_with_image(const std::string& image) {
    recording_ = recording_of(image);
    return start([image](const wire::Request& request, MockLink& link) {
      if (!request.has_fetch_binary()) return false;
      wire::Reply reply;
      reply.mutable_binary_chunk()->set_binary_id(1);
      reply.mutable_binary_chunk()->set_data(image);
      reply.mutable_binary_chunk()->set_last(true);
      link.send(reply);
      return true;
    });
  }

  Process launch(const Arguments& words) {
    Arguments command = {"prlimit", "--data=" + std::to_string(512 << 20), flamehost_path()};
    command.insert(command.end(), words.begin(), words.end());
    return Process(command, user_.options({.environment = {{"FLAME_TOKEN", kMockToken}}}));
  }

  // Returns all that it printed.
  std::string flamehost(const Arguments& words, int status = 0) {
    SCOPED_TRACE(host::support::joined(words, " "));
    const RunResult result = launch(words).wait();
    std::string said = result.out + result.err;
    EXPECT_EQ(result.status, status) << host::support::printable(result.err.substr(0, 2000));
    EXPECT_EQ(live_control(said), "");
    EXPECT_FALSE(has(said, "out of memory") || has(said, "bad_alloc"));
    return said;
  }

  void expect_shown_as_text(const Arguments& words, int status = 0) {
    EXPECT_TRUE(has(flamehost(words, status), "HOSTILE")) << host::support::joined(words, " ");
  }

  // They are all that was written outside the cache, and hold the board's words as text.
  void expect_only_files(const std::vector<std::string>& names) {
    std::vector<std::string> found;
    for (const fs::path& path : fs::recursive_directory_iterator(user_.home().path())) {
      const std::string name = path.lexically_relative(user_.home().path());
      if (!fs::is_directory(path) && !name.starts_with("cache/flamehost/")) found.push_back(name);
    }
    EXPECT_THAT(found, testing::UnorderedElementsAreArray(names));
    for (const std::string& name : names) {
      if (name.ends_with(".flame") || name.ends_with(".bench")) continue;
      SCOPED_TRACE(name);
      const std::string text = read_file(user_.home() / name);
      EXPECT_TRUE(has(text, "HOSTILE"));
      EXPECT_EQ(live_control(text), "");
      EXPECT_FALSE(name.ends_with(".csv") ? has(text, ",\"=") || has(text, "\n\"=")
                                          : has(text, "><img src"));
    }
  }

  Workstation user_;
  TempDir scratch_;
  wire::Batch recording_;
  std::optional<MockBoard> board_;
};

TEST_F(HostileBoard, ARecordingsNamesAndPathsStayText) {
  ASSERT_EQ(mkfifo((scratch_ / "fifo").c_str(), 0600), 0);
  write_file(scratch_ / "private", "PRIVATE");
  recording_ =
      hostile_recording({hostile_bytes(), "/" + hostile_bytes(), scratch_ / "fifo",
                         scratch_ / "private", "../../escaped", "/../.." + scratch_ / "escaped",
                         "--help", "/dev/zero", "/", "", "/" + std::string(16'000, 'a')});
  const std::string board = start();
  expect_shown_as_text({"connect", board, "-o", "run.flame", "--source"});
  expect_shown_as_text({"connect", board, "-o", "live.flame", "--live", "--json"});
  expect_shown_as_text({"connect", board, "-o", "alloc.flame", "--alloc", "-p", "7"}, 1);
  expect_shown_as_text({"top", board, "--stdio"});
  expect_shown_as_text({"top", board, "--json"});
  expect_shown_as_text({"info", "run.flame"});
  expect_shown_as_text({"report", "run.flame", "--callers", "--view", "wall"});
  expect_shown_as_text({"report", "run.flame", "--sort", "comm,pid,tid,dso,srcline"});
  expect_shown_as_text({"report", "run.flame", "--json", "--callers"});
  expect_shown_as_text({"report", "run.flame", "--comm", "absent"});
  expect_shown_as_text({"report", "run.flame", "--view", "absent"}, 1);
  expect_shown_as_text({"latency", "run.flame"});
  expect_shown_as_text({"latency", "run.flame", "--json"});
  expect_shown_as_text({"annotate", "run.flame", "HOSTILE"}, 1);
  EXPECT_THAT(flamehost({"report", "run.flame", "--modules", "--sysroot", scratch_.path()}),
              Not(HasSubstr("PRIVATE")));
  for (const char* format : {"folded", "perf-script", "speedscope"}) {
    expect_shown_as_text({"export", "run.flame", "-f", format});
  }
  flamehost({"flame", "run.flame", "-o", "run.svg"});
  expect_shown_as_text({"diff", "run.flame", "live.flame", "--json"});
  for (const char* output : {"diff.html", "diff.svg", "diff.csv"}) {
    flamehost({"diff", "run.flame", "live.flame", "-o", output});
  }
  expect_only_files({"run.flame", "run.html", "live.flame", "live.html", "run.svg", "diff.html",
                     "diff.svg", "diff.csv"});
  EXPECT_FALSE(fs::exists(scratch_ / "escaped"));
}

TEST_F(HostileBoard, DescriptionsCountsAndScoresStayText) {
  const std::string board = start();
  for (Arguments words : {Arguments{"info", board}, {"list", board}, {"stat", board, "-I", "10"}}) {
    expect_shown_as_text(words);
    words.emplace_back("--json");
    expect_shown_as_text(words);
  }
  expect_shown_as_text({"bench", board, "-o", "run.bench", "--details"}, 1);
  expect_shown_as_text({"compare", "run.bench", "run.bench", "--json"});
  flamehost({"compare", "run.bench", "run.bench", "-o", "scores.md"});
  flamehost({"compare", "run.bench", "-o", "scores.csv"});
  expect_shown_as_text({"stress", board, "-o", "stress.csv"}, 1);
  expect_shown_as_text({"stress", board, "-o", "stress.csv", "--force", "--json"}, 1);
  expect_only_files(
      {"run.bench", "run.html", "scores.md", "scores.csv", "stress.csv", "stress.html"});
}

TEST_F(HostileBoard, ARefusalStaysText) {
  const std::string board = start([](const wire::Request&, MockLink& link) {
    wire::Reply reply;
    reply.mutable_failure()->set_text(hostile_bytes());
    link.send(reply);
    return true;
  });
  for (const char* command : {"connect", "top", "stat", "list", "info", "bench", "stress"}) {
    expect_shown_as_text({command, board}, 1);
  }
  expect_only_files({});
}

TEST_F(HostileBoard, AnotherVersionIsRefusedByEveryCommandAndStaysText) {
  wire::Hello hello = hostile_hello();
  hello.set_version(hostile_text());
  const auto answer = [](const wire::Request&, MockLink&) { ADD_FAILURE() << "it was asked"; };
  const std::string board = board_.emplace(hello, answer).address();
  for (const char* command : {"connect", "top", "stat", "list", "info", "bench", "stress"}) {
    EXPECT_THAT(flamehost({command, board}, 1),
                HasSubstr(R"sh(scp "$(flamehost agent-path aarch64)" root@127.0.0.1:)sh"));
  }
  expect_only_files({});
}

TEST_F(HostileBoard, EndlessRepliesAreCutOff) {
  recording_ = hostile_recording({"/opt/mock/program"});
  const std::string board = start([](const wire::Request& request, MockLink& link) {
    if (!request.has_start_bench() && !request.has_start_stress() && !request.has_fetch_binary()) {
      return false;
    }
    const std::vector<wire::Reply> usual = hostile_replies(request);
    wire::Reply again;
    if (request.has_fetch_binary()) {
      again.mutable_binary_chunk()->set_binary_id(1);
      again.mutable_binary_chunk()->set_data(std::string(64 << 10, 'x'));
    } else {
      link.send(usual.front());
      again = usual[usual.size() - 2];
    }
    while (true) link.send(again);
  });
  EXPECT_THAT(flamehost({"connect", board, "--json"}), HasSubstr("the 1000 bytes announced"));
  EXPECT_THAT(flamehost({"stress", board}, 1), HasSubstr("limit of ten readings a second"));
  EXPECT_THAT(flamehost({"bench", board}, 1), HasSubstr("limit of 10,000 figures"));
}

TEST_F(HostileBoard, CountsThatSizeTablesAreLimited) {
  const std::string board = start([](const wire::Request& request, MockLink& link) {
    wire::Reply reply = hostile_replies(request).front();
    for (uint32_t i = 0; i < 200'000; ++i) {
      if (request.has_list_events()) reply.mutable_event_list()->add_events();
      if (request.has_start_counting()) reply.mutable_counts()->mutable_start()->add_counters();
      if (request.has_describe()) {
        reply.mutable_description()->mutable_facts()->mutable_clusters(0)->add_cpus(i);
      }
    }
    link.send(reply);
    return true;
  });
  for (const char* command : {"list", "stat", "info"}) {
    EXPECT_TRUE(has(flamehost({command, board}, 1), "the limit of")) << command;
  }
}

TEST_F(HostileBoard, OneLongNameIsNotPaidForInEveryRow) {
  const std::string name(1 << 20, 'n');
  recording_ = hostile_recording({name.substr(0, 16'000)});
  for (uint32_t i = 0; i < 2000; ++i) {
    wire::ThreadName& thread = *recording_.add_records()->mutable_thread_name();
    thread.set_tid(100 + i);
    if (i == 0) thread.set_name(name);
    wire::Sample& sample = *recording_.add_records()->mutable_sample();
    sample.set_pid(7);
    sample.set_tid(100 + i);
    sample.add_user_chain((1 << 20) + 4 * i);
  }
  const std::string board = start([&](const wire::Request& request, MockLink& link) {
    if (!request.has_list_events()) return false;
    wire::Reply reply;
    reply.mutable_event_list()->add_events()->set_name(name);
    for (int i = 0; i < 2000; ++i) reply.mutable_event_list()->add_events();
    link.send(reply);
    return true;
  });
  flamehost({"connect", board, "-o", "run.flame"});
  EXPECT_LT(flamehost({"report", "run.flame", "--sort", "tid"}).size(), 4 << 20);
  EXPECT_LT(flamehost({"list", board}).size(), 4 << 20);
}

TEST_F(HostileBoard, ARecordingCarriesNoMoreOfABinaryThanItAnnounced) {
  recording_ = hostile_recording({"/opt/mock/program"});
  const std::string board = start([&](const wire::Request& request, MockLink& link) {
    if (!request.has_start_recording()) return false;
    link.send(recording_);
    wire::Batch batch;
    wire::BinaryContent& content = *batch.add_records()->mutable_binary_content();
    content.set_binary_id(1);
    content.mutable_data()->resize(1 << 20);
    for (; content.offset() < 600 << 20; content.set_offset(content.offset() + (1 << 20))) {
      link.send(batch);
    }
    link.send(ended({}));
    return true;
  });
  const RunResult result = launch({"connect", board}).wait();
  EXPECT_TRUE(result.status == 0 || has(result.err, "bytes of memory for its size")) << result;
}

TEST_F(HostileBoard, AHugeBinaryIsNotFetched) {
  recording_ = recording_of(read_file(flamehost_path()));
  recording_.mutable_records(1)->mutable_binary()->set_file_bytes(uint64_t{3} << 30);
  recording_.mutable_records(1)->mutable_binary()->set_build_id("another");
  EXPECT_THAT(flamehost({"connect", start(), "--json"}), HasSubstr("the limit of 2 GiB"));
}

TEST_F(HostileBoard, ABinaryThatUnpacksToFarMoreIsRefused) {
  start_with_program(R"(asm(".section .debug_bomb; .zero 16000000; .text"); void hot() {})", "hot",
                     {"-Wl,--compress-debug-sections=zlib"});
  EXPECT_THAT(flamehost({"connect", board_->address(), "--json"}), HasSubstr("32 times its size"));
}

TEST_F(HostileBoard, OneBinaryUnderManyIdsIsReadOnce) {
  start_with_program(R"(asm(".section .rodata; .zero 4000000; .text"); void hot() {})", "hot");
  const wire::Batch once = recording_;
  for (uint32_t id = 2; id < 500; ++id) {
    for (wire::Record record : once.records()) {
      if (record.has_binary()) record.mutable_binary()->set_id(id);
      if (record.has_mapping()) record.mutable_mapping()->set_binary_id(id);
      if (!record.has_header()) *recording_.add_records() = record;
    }
  }
  EXPECT_THAT(flamehost({"connect", board_->address()}), HasSubstr("hot"));
}

TEST_F(HostileBoard, ASymbolThatSpellsGigabytesStaysMangled) {
  std::string symbol = "_ZN1AI1BIiiE";
  for (const char step : std::string_view("123456789ABCDEFGHIJKLMNOPQRSTUVWXY")) {
    symbol += std::string("S0_IS") + step + "_S" + step + "_E";
  }
  symbol += "E1fEv";
  const std::string board = start_with_program("void " + symbol + "() {}", symbol);
  EXPECT_THAT(flamehost({"connect", board, "--json"}), HasSubstr(symbol));
}

TEST_F(HostileBoard, ItsDebugDataOpensNoFifo) {
  const std::string board = start_with_program("void hot() {}", "hot", {"-gsplit-dwarf"});
  size_t fifos = 0;
  for (const fs::path& path : std::vector<fs::path>(fs::directory_iterator(scratch_.path()), {})) {
    fifos += path.extension() == ".dwo" && fs::remove(path) && mkfifo(path.c_str(), 0600) == 0;
  }
  ASSERT_EQ(fifos, 1);
  EXPECT_THAT(flamehost({"connect", board}), HasSubstr("hot"));
}

TEST_F(HostileBoard, ItsDebugDataShowsNoPrivateFile) {
  write_file(scratch_ / "id_key", "PRIVATE\n");
  const std::string board =
      start_with_program("#line 1 \"" + scratch_ / "id_key" + "\"\nvoid hot() {}", "hot");
  flamehost({"connect", board, "-o", "run.flame", "--source"});
  EXPECT_FALSE(has(read_file(user_.home() / "run.html"), "PRIVATE"));
  EXPECT_THAT(flamehost({"annotate", "run.flame", "hot"}),
              AllOf(Not(HasSubstr("PRIVATE")), HasSubstr("id_key is left out")));
}

TEST_F(HostileBoard, TheDeepestStackAndAVeryLongNamePassThroughEveryView) {
  std::string deepest = "main";
  for (uint32_t depth = 1; depth < host::model::kMaxStackDepth; ++depth)
    deepest += depth % 2 ? ";f" : ";g";
  std::string name = "long";
  while (name.size() < 500'000) name += ".cold";
  write_file(user_.home() / "deep.txt", deepest + " 3\nmain;" + name + " 1\n");
  flamehost({"report", "deep.txt", "--callers", "--focus", "g", "--sort", "symbol"});
  flamehost({"flame", "deep.txt", "-o", "deep.html"});
  flamehost({"flame", "deep.txt", "-o", "deep.svg"});
  for (const char* format : {"folded", "perf-script", "speedscope", "pprof"}) {
    flamehost({"export", "deep.txt", "-f", format, "-o", "exported"});
  }
  flamehost({"diff", "deep.txt", "deep.txt", "-o", "diff.html"});
  flamehost({"diff", "deep.txt", "deep.txt", "-o", "diff.svg"});
  write_file(user_.home() / "deeper.txt", deepest + ";h 3\n");
  EXPECT_THAT(flamehost({"report", "deeper.txt"}, 1), HasSubstr("limit of 100000 frames"));
}

std::string http_status(uint16_t port, const std::string& request) {
  const net::StopCheck never = [] {};
  const net::SocketAddress server = net::SocketAddress::loopback().with_port(port);
  net::PlainSocket socket(server.connect(net::deadline_in(60s), never), never);
  socket.write(request.data(), request.size());
  std::string start(std::string_view("HTTP/1.1 200").size(), '\0');
  socket.read(start.data(), start.size());
  return start.substr(start.size() - 3);
}

TEST_F(HostileBoard, TheLivePageAnswersOnlyItsOwnOriginAndSecret) {
  std::atomic<bool> is_over = false;
  const std::string board = start([&](const wire::Request& request, MockLink& link) {
    if (!request.has_start_recording()) return false;
    link.send(hostile_recording({}));
    wire::Reply progress;
    for (progress.mutable_progress(); !is_over; std::this_thread::sleep_for(100ms)) {
      link.send(progress);
    }
    link.send(ended({}));
    return true;
  });
  Process host = launch({"connect", board, "--live"});
  const std::string line = host.wait_for_line("Live: http://127.0.0.1:");
  const std::string url = line.substr(line.find("//") + 2);
  const std::string own = url.substr(0, url.find('/'));
  const std::string port = own.substr(own.find(':') + 1);
  const std::string mine = "Host: " + own + "\r\n";
  const std::string other = "Origin: http://other.invalid\r\n";
  const std::string upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\n";
  const std::pair<std::string, const char*> cases[] = {
      {mine, "200"},
      {mine + upgrade, "200"},  // Not 101: there is no WebSocket to have.
      {"", "403"},
      {"Host: localhost:" + port + "\r\n", "403"},
      {"Host: 127.0.0.1.other.invalid:" + port + "\r\n", "403"},
      {mine + "Host: other.invalid\r\n", "403"},
      {mine + upgrade + other, "403"},
      {mine + "Accept: text/event-stream\r\n" + other, "403"},
      {mine + "Sec-Fetch-Site: same-site\r\nSec-Fetch-Mode: no-cors\r\n", "403"}};
  const auto status = [&](const std::string& path, const std::string& headers) {
    return http_status(std::stoi(port), "GET " + path + " HTTP/1.1\r\n" + headers + "\r\n");
  };
  const std::string directory = url.substr(own.size(), url.rfind('/') + 1 - own.size());
  for (const std::string& path : {directory, directory + "data"}) {
    for (const auto& [headers, expected] : cases) {
      EXPECT_EQ(status(path, headers), expected) << path << '\n' << headers;
    }
  }
  // Another user of the workstation can connect, and can read the command line.
  EXPECT_EQ(status("/", mine), "404");
  EXPECT_THAT(read_file("/proc/" + std::to_string(host.pid()) + "/cmdline"),
              Not(HasSubstr(directory.substr(1, 32))));
  is_over = true;
  EXPECT_EQ(host.wait().status, 0);
  board_.reset();
}

}  // namespace
}  // namespace flame::test
