// The real flamehost, and what it fetches from mock boards and keeps of that.

#include <gmock/gmock.h>

#include <atomic>
#include <csignal>

#include "tests/faults/hostile_replies.h"
#include "tests/faults/mock_board.h"
#include "tests/support/eventually.h"
#include "tests/support/programs.h"

namespace flame::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::Not;

constexpr size_t kProgramBytes = 100'000;

// A program of one function. `number` is its build id.
std::string program_with(const std::string& function, int number = 1) {
  const TempDir scratch;
  write_file(scratch / "a.s", ".globl " + function + "\n.type " + function + ",%function\n" +
                                  function + ": ret\n.size " + function + ",4\n");
  output_of({"aarch64-linux-gnu-gcc", "-shared", "-nostdlib", "-Wl,-e," + function,
             "-Wl,--build-id=0x112233445566770" + std::to_string(number), "a.s"},
            {.directory = scratch.path()});
  std::string image = read_file(scratch / "a.out");
  image.resize(kProgramBytes);
  return image;
}

// As `flameagent record` writes it. All have the same header, and map a file that never runs.
wire::Batch batch_of(const std::string& image, uint32_t generation = 1) {
  wire::Batch batch = recording_of(image);
  batch.mutable_records(0)->mutable_header()->set_generation(generation);
  wire::Binary& idle = *batch.add_records()->mutable_binary() = batch.records(1).binary();
  idle.set_id(2);
  idle.set_build_id("idle");
  wire::Mapping& mapping = *batch.add_records()->mutable_mapping() = batch.records(2).mapping();
  mapping.set_binary_id(2);
  mapping.set_start(mapping.start() * 2);
  return batch;
}

class SupplyingBoard {
 public:
  enum class Ending { kAtOnce, kFailsOnceItHasSentTheFile, kNever };

  explicit SupplyingBoard(std::string image, Ending ending = Ending::kAtOnce)
      : image_(std::move(image)),
        ending_(ending),
        board_(hostile_hello(), std::bind_front(&SupplyingBoard::answer, this)) {}

  const std::string& address() const { return board_.address(); }
  size_t sent_bytes() const { return sent_bytes_; }

 private:
  void answer(const wire::Request& request, MockLink& link) {
    if (request.has_fetch_binary()) return send_chunk(request.fetch_binary(), link);
    if (!request.has_start_recording()) return;
    wire::Batch batch = batch_of(image_);
    if (ending_ == Ending::kAtOnce) batch.add_records()->mutable_end();
    link.send(batch);
  }

  void send_chunk(const wire::FetchBinary& fetch, MockLink& link) {
    EXPECT_EQ(fetch.binary_id(), 1U);
    EXPECT_TRUE(ending_ == Ending::kAtOnce || fetch.piece_bytes() != 0);
    wire::Reply reply;
    wire::BinaryChunk& chunk = *reply.mutable_binary_chunk();
    chunk.set_binary_id(1);
    chunk.set_data(
        image_.substr(fetch.offset(), fetch.piece_bytes() != 0 ? fetch.piece_bytes() : SIZE_MAX));
    chunk.set_last(fetch.offset() + chunk.data().size() == image_.size());
    sent_bytes_ += chunk.data().size();
    link.send(reply);
    if (chunk.last() && ending_ == Ending::kFailsOnceItHasSentTheFile) {
      wire::Reply failure;
      failure.mutable_failure()->set_text("going down");
      link.send(failure);
    }
  }

  std::string image_;
  Ending ending_;
  std::atomic<size_t> sent_bytes_ = 0;
  MockBoard board_;
};

class Cache : public testing::Test {
 protected:
  using Ending = SupplyingBoard::Ending;

  Process launch(const SupplyingBoard& board, const std::string& file, Arguments before = {}) {
    before.insert(before.end(), {flamehost_path(), "connect", board.address(), "-o", file});
    return Process(before, user_.options({.environment = {{"FLAME_TOKEN", kMockToken},
                                                          {"FLAME_CACHE_SIZE", limit_}}}));
  }

  std::string connect(const SupplyingBoard& board, const std::string& file = "run.flame") {
    const RunResult result = launch(board, file).wait();
    EXPECT_EQ(result.status, 0) << result;
    return result.out;
  }

  std::string output(const Arguments& arguments) const {
    const RunResult result = user_.flamehost(arguments);
    EXPECT_EQ(result.status, 0) << result;
    return result.out;
  }

  void write_recording(const std::string& file, const wire::Batch& batch) const {
    write_file(user_.home() / file,
               wire::preamble() + wire::DataPacketEncoder().encode(batch.SerializeAsString()));
  }

  // By the last digit of their build ids.
  std::map<char, fs::path> entries() const {
    std::map<char, fs::path> found;
    std::error_code absent;
    for (const fs::path& path : fs::recursive_directory_iterator(cache(), absent)) {
      if (path.extension() == ".v1") found[path.stem().string().back()] = path;
    }
    return found;
  }

  std::string cached() const {
    std::string digits;
    for (const auto& [digit, path] : entries()) digits += digit;
    return digits;
  }

  void expect_whole_with_one_warning(const Arguments& before, const std::string& cause) {
    for (const Ending ending : {Ending::kAtOnce, Ending::kFailsOnceItHasSentTheFile}) {
      const SupplyingBoard board(program_with("true_name"), ending);
      const RunResult result = launch(board, "run.flame", before).wait();
      EXPECT_EQ(result.status, ending == Ending::kAtOnce ? 0 : 1) << result;
      EXPECT_THAT(result.out, HasSubstr("true_name"));
      EXPECT_THAT(result.err, HasSubstr(cause));
      EXPECT_EQ(result.err.find("cannot keep"), result.err.rfind("cannot keep")) << result;
      EXPECT_EQ(board.sent_bytes(), kProgramBytes);
      EXPECT_THAT(output({"report", "run.flame"}), HasSubstr("true_name"));
    }
  }

  fs::path cache() const { return user_.home() / "cache/flamehost"; }

  Workstation user_;
  std::optional<std::string> limit_;
};

TEST_F(Cache, ALyingBoardNamesNothingButItsOwnRecordings) {
  const std::string true_program = program_with("true_name");
  const SupplyingBoard liar(program_with("false_name"));
  const SupplyingBoard honest(true_program);
  EXPECT_THAT(connect(liar, "liar.flame"), HasSubstr("false_name"));
  EXPECT_THAT(connect(honest, "honest.flame"), HasSubstr("true_name"));
  EXPECT_THAT(connect(liar, "again.flame"), HasSubstr("false_name"));
  EXPECT_EQ(liar.sent_bytes(), kProgramBytes);
  EXPECT_THAT(output({"report", "honest.flame"}), HasSubstr("true_name"));

  write_recording("own.flame", batch_of(true_program));
  EXPECT_THAT(output({"report", "own.flame", "--modules"}), HasSubstr("if you trust that board"));
  EXPECT_THAT(output({"report", "own.flame"}), Not(HasSubstr("_name")));
  EXPECT_THAT(output({"report", "own.flame", "-s", "."}), Not(HasSubstr("_name")));
  std::string directory = honest.address();
  std::ranges::replace(directory, ':', '_');
  EXPECT_THAT(output({"report", "own.flame", "-s", cache() / "binaries" / directory}),
              HasSubstr("true_name"));
}

TEST_F(Cache, AKilledHostsRecordingFindsWhatWasFetchedForIt) {
  const SupplyingBoard board(program_with("true_name"), Ending::kNever);
  Process host = launch(board, "run.flame");
  ASSERT_TRUE(eventually([&] { return cached() == "1"; }));
  host.signal(SIGKILL);
  host.wait();
  connect(SupplyingBoard(program_with("false_name")), "liar.flame");
  EXPECT_THAT(output({"report", "run.flame"}), HasSubstr("true_name"));
  EXPECT_THAT(output({"annotate", "run.flame", "true_name"}), HasSubstr("ret"));
}

TEST_F(Cache, FilesOfNoKnownOriginServeOnlyTheRecordingsOfTheirRelease) {
  connect(SupplyingBoard(program_with("old_name")));
  const fs::path entry = entries().at('1');
  fs::rename(entry, cache() / "binaries" / entry.filename());
  const std::string program = program_with("true_name");
  write_recording("old.flame", batch_of(program, 0));
  write_recording("new.flame", batch_of(program));
  EXPECT_THAT(output({"report", "old.flame"}), HasSubstr("old_name"));
  EXPECT_THAT(output({"report", "new.flame"}), Not(HasSubstr("old_name")));
  EXPECT_THAT(connect(SupplyingBoard(program)), HasSubstr("true_name"));
}

TEST_F(Cache, EvictsTheLeastRecentlyUsedOfAnyKind) {
  limit_ = "350K";
  const auto write_old = [&](const fs::path& path, int days) {
    write_file(path, std::string(kProgramBytes, 'x'));
    fs::last_write_time(path, fs::file_time_type::clock::now() - std::chrono::days(days));
  };
  write_old(cache() / "trees/tree-1.v2", 2);
  write_old(cache() / "binaries/aarch64-id-00.v1", 1);
  connect(SupplyingBoard(program_with("work", 1)), "1.flame");
  EXPECT_TRUE(fs::exists(cache() / "trees/tree-1.v2"));
  connect(SupplyingBoard(program_with("work", 2)));
  EXPECT_FALSE(fs::exists(cache() / "trees/tree-1.v2"));
  EXPECT_EQ(cached(), "012");
  connect(SupplyingBoard(program_with("work", 3)));
  EXPECT_EQ(cached(), "123");
  output({"annotate", "1.flame", "work"});
  connect(SupplyingBoard(program_with("work", 4)));
  EXPECT_EQ(cached(), "134");
}

TEST_F(Cache, NeverEvictsWhatARunningCommandUses) {
  limit_ = "1K";
  const SupplyingBoard board(program_with("work", 1), Ending::kNever);
  Process host = launch(board, "long.flame");
  ASSERT_TRUE(eventually([&] { return cached() == "1"; }));
  connect(SupplyingBoard(program_with("work", 2)));
  EXPECT_EQ(cached(), "12");
  host.signal(SIGKILL);
  host.wait();
  connect(SupplyingBoard(program_with("work", 3)));
  EXPECT_EQ(cached(), "3");
}

TEST_F(Cache, RefusesAMistypedLimit) {
  limit_ = "lots";
  const RunResult result = launch(SupplyingBoard(""), "run.flame").wait();
  EXPECT_EQ(result.status, 2);
  EXPECT_THAT(result.err, HasSubstr("FLAME_CACHE_SIZE takes a size"));
}

TEST_F(Cache, ThatCannotBeMadeCostsOnlyAWarning) {
  write_file(user_.home() / "cache", "a file");
  expect_whole_with_one_warning({}, "Not a directory");
}

TEST_F(Cache, ThatIsReadOnlyOrFullCostsOnlyAWarning) {
  if (run({"unshare", "-rm", "true"}).status != 0) GTEST_SKIP() << "no mount namespaces here";
  fs::create_directory(user_.home() / "cache");
  for (const auto& [option, cause] :
       {std::pair("ro", "Read-only file system"), {"size=64k", "No space left"}}) {
    expect_whole_with_one_warning(
        {"unshare", "-rm", "sh", "-ec", R"(mount -t tmpfs -o "$0" none cache; exec "$@")", option},
        cause);
  }
}

}  // namespace
}  // namespace flame::test
