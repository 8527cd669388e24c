#include "common/pieces/piece_store.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <set>

#include "common/base/error.h"
#include "tests/support/files.h"

namespace flame::pieces {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

constexpr uint64_t kCap = 100'000;

class Pieces : public ::testing::Test {
 protected:
  PieceStore::Setup setup(bool continues = false) const {
    return {directory / "spike.flame", kCap, continues};
  }

  std::string save(PieceStore& store, size_t bytes = 30'000) const {
    store.begin(bytes);
    store.append(std::string(bytes, 'x'));
    return store.finish();
  }

  std::set<std::string> names() const {
    std::set<std::string> found;
    for (const auto& entry : fs::directory_iterator(directory.path())) {
      found.insert(entry.path().filename());
    }
    return found;
  }

  uint64_t bytes_on_disk() const {
    uint64_t bytes = 0;
    for (const std::string& name : names()) bytes += fs::file_size(directory / name);
    return bytes;
  }

  test::TempDir directory;
};

TEST_F(Pieces, StayWithinTheCapEvenDuringASaveAndGetTheirNamesOnlyOnceWhole) {
  PieceStore store(setup());
  EXPECT_THAT(names(), IsEmpty());
  for (int count = 0; count < 4; ++count) save(store);
  store.begin(30'000);
  store.append(std::string(30'000, 'x'));
  EXPECT_THAT(names(), ElementsAre(".spike-5.flame.part", "spike-3.flame", "spike-4.flame"));
  EXPECT_LE(bytes_on_disk(), kCap);
  EXPECT_EQ(store.finish(), directory / "spike-5.flame");
  EXPECT_THAT(names(), ElementsAre("spike-3.flame", "spike-4.flame", "spike-5.flame"));
}

TEST_F(Pieces, OfAnEarlierRunOrOfTheUserAreNeverRemoved) {
  PieceStore earlier(setup(/*continues=*/true));
  save(earlier);
  test::write_file(directory / "spike-7.flame", "the user's");
  PieceStore store(setup());
  EXPECT_EQ(save(store), directory / "spike-8.flame");
  test::write_file(directory / "spike-8.flame", "the user's too, now");
  for (int count = 0; count < 4; ++count) save(store);
  EXPECT_THAT(names(), ElementsAre("spike-1.flame", "spike-10.flame", "spike-11.flame",
                                   "spike-12.flame", "spike-7.flame", "spike-8.flame"));
}

TEST_F(Pieces, OfAServiceShareOneCapAcrossItsRuns) {
  PieceStore by_hand(setup());
  save(by_hand);
  for (int run = 0; run < 5; ++run) {
    PieceStore store(setup(/*continues=*/true));
    const std::string path = save(store);
    if (run == 0) fs::copy_file(path, directory / "spike-3.flame");
  }
  EXPECT_THAT(names(), ElementsAre("spike-1.flame", "spike-3.flame", "spike-5.flame",
                                   "spike-6.flame", "spike-7.flame"));
}

TEST_F(Pieces, ThatTheUserTookAwayLeaveRoom) {
  PieceStore store(setup());
  for (int count = 0; count < 3; ++count) save(store);
  fs::remove(directory / "spike-3.flame");
  save(store);
  EXPECT_THAT(names(), ElementsAre("spike-1.flame", "spike-2.flame", "spike-4.flame"));
}

TEST_F(Pieces, AreNotRemovedForOneThatCannotFit) {
  PieceStore store(setup());
  save(store);
  EXPECT_THROW(save(store, kCap), base::Error);
  EXPECT_FALSE(store.is_writing());
  save(store);
  EXPECT_THAT(names(), ElementsAre("spike-1.flame", "spike-2.flame"));
}

TEST_F(Pieces, AStrangersFileWithTheNameOfAHalfWrittenOneStays) {
  test::write_file(directory / ".spike-7.flame.part", "mine");
  const PieceStore store(setup());
  EXPECT_THAT(names(), ElementsAre(".spike-7.flame.part"));
}

TEST_F(Pieces, HalfWrittenAreClearedAwayUnlessAnotherRunIsStillWriting) {
  test::write_file(directory / ".spike-4.flame.part", "");
  PieceStore first(setup());
  first.begin(10);
  PieceStore second(setup());
  EXPECT_THAT(names(), ElementsAre(".spike-1.flame.part"));
  EXPECT_EQ(save(second), directory / "spike-2.flame");
  EXPECT_EQ(first.finish(), directory / "spike-1.flame");
}

TEST_F(Pieces, ThatGrowUnderTheirNamesMakeRoomAsTheyGo) {
  PieceStore store(setup());
  save(store, 60'000);
  store.begin(0);
  store.append(std::string(30'000, 'x'));
  EXPECT_THAT(names(), ElementsAre("spike-1.flame", "spike-2.flame"));
  store.append(std::string(30'000, 'x'));
  EXPECT_THAT(names(), ElementsAre("spike-2.flame"));
}

TEST_F(Pieces, TakeTheirCompanionsWithThem) {
  PieceStore store(setup());
  save(store);
  EXPECT_FALSE(
      store.admit_companion(directory / "spike-1.flame", directory / "spike-1.html", 80'000));
  ASSERT_TRUE(
      store.admit_companion(directory / "spike-1.flame", directory / "spike-1.html", 50'000));
  test::write_file(directory / "spike-1.html", std::string(50'000, 'x'));
  save(store);
  EXPECT_THAT(names(), ElementsAre("spike-2.flame"));
}

TEST_F(Pieces, NeedADirectoryAndNoDevice) {
  EXPECT_THROW(PieceStore({directory / "missing/spike.flame"}), base::Error);
  EXPECT_THROW(PieceStore({"/dev/null"}), base::UsageError);
}

}  // namespace
}  // namespace flame::pieces
