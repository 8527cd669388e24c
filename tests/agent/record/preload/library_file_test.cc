#include "agent/record/preload/library_file.h"

#include <gmock/gmock.h>

#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace flame::agent::preload {
namespace {

namespace fs = std::filesystem;

TEST(LibraryFile, GoesToTheFirstDirectoryThatTakesIt) {
  const test::TempDir directory;
  fs::create_directory(directory / "with space");
  const std::vector<std::string> places = {directory / "missing", directory / "with space",
                                           directory.path()};
  const std::string path = install_library(places);
  EXPECT_EQ(fs::path(path).parent_path(), directory.path());
  EXPECT_EQ(test::read_file(path), kLibraryImage);
  EXPECT_THAT(test::error_of([&] { install_library(std::span(places).first(2)); }),
              testing::HasSubstr("set TMPDIR"));
}

TEST(LibraryFile, IsReplacedUnlessItIsWholeAndNobodyElseCanWriteIt) {
  const test::TempDir directory;
  const std::vector<std::string> places = {directory.path()};
  const std::string path = install_library(places);
  const fs::perms rights = fs::status(path).permissions();

  fs::permissions(path, fs::perms::all);
  EXPECT_EQ(fs::status(install_library(places)).permissions(), rights);

  fs::remove(path);
  test::write_file(path, std::string(kLibraryImage.size(), 'x'));
  fs::permissions(path, rights);
  EXPECT_EQ(test::read_file(install_library(places)), kLibraryImage);

  fs::rename(path, directory / "elsewhere");
  fs::create_symlink(directory / "elsewhere", path);
  EXPECT_FALSE(fs::is_symlink(install_library(places)));
}

TEST(LibraryFile, ComesAheadOfTheUsersAllocatorAndReplacesAnotherCopy) {
  const std::string own = preload_list(nullptr);
  EXPECT_EQ(preload_list("/tmp/flameheap-0.so libjemalloc.so.2:/lib/a.so"),
            own + ":libjemalloc.so.2:/lib/a.so");
}

}  // namespace
}  // namespace flame::agent::preload
