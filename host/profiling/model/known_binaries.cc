#include "host/profiling/model/known_binaries.h"

#include <algorithm>

#include "host/support/prefixes.h"
#include "host/support/text.h"

namespace flame::host::model {
namespace {

// Not libutil: that of glibc does next to nothing, and many projects have one of their own.
constexpr std::string_view kToolchainLibraries[] = {
    "libasan",     "libatomic", "libc",      "libc++",  "libc++abi", "libdl",    "libgcc_s",
    "libgfortran", "libgomp",   "liblsan",   "libm",    "libmvec",   "libomp",   "libpthread",
    "libresolv",   "librt",     "libstdc++", "libtsan", "libubsan",  "libunwind"};

// uClibc, and glibc before 2.34, put the version first: libc-2.31.so.
std::string_view without_version(std::string_view file) {
  const size_t dash = file.find('-');
  const bool is_version =
      dash != support::kAbsent && support::consists_of(file.substr(dash + 1, 1), "0123456789");
  return file.substr(0, std::min(file.find('.'), is_version ? dash : support::kAbsent));
}

}  // namespace

bool is_toolchain_library(std::string_view path) {
  const std::string_view file = support::file_name_of(path);
  if (file.find(".so") == support::kAbsent) return false;
  return support::starts_with_any(file, {"ld-", "ld.so", "ld64.so", "libuClibc", "libclang_rt",
                                         "libnss_", "libjemalloc", "libtcmalloc", "libmimalloc"}) ||
         std::ranges::count(kToolchainLibraries, without_version(file)) > 0;
}

bool is_jitted(std::string_view path) {
  const std::string_view file = support::file_name_of(path);
  return file.starts_with("jitted-") && file.ends_with(".so");
}

bool is_agent(std::string_view path) {
  // Over ssh, its name goes on with a digest.
  return support::file_name_of(path).starts_with("flameagent");
}

}  // namespace flame::host::model
