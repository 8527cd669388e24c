#include "agent/bench/uploads.h"

#include <sys/mman.h>

#include "agent/bench/resources.h"
#include "common/base/error.h"
#include "proto/control.pb.h"

namespace flame::agent::bench {
namespace {

constexpr size_t kMostUploads = 64;
// From Linux 6.3, where vm.memfd_noexec can make it necessary. Older kernels refuse the flag.
constexpr unsigned kMemfdExec = 0x10;

UploadedFile begin_upload(const wire::Upload& piece) {
  const std::string& name = piece.name();
  if (name.find('/') != std::string::npos) throw base::Error(name + " is not a file's name");
  if (const uint64_t spare = probe_memory_budget_bytes(); piece.file_bytes() > spare) {
    throw base::Error("the board can spare " + std::to_string(spare >> 10) +
                      " KiB of memory, which is too little for " + name +
                      "; strip it, or stop other programs");
  }
  base::UniqueFd contents(::memfd_create("flame-upload", MFD_CLOEXEC | kMemfdExec));
  if (!contents && errno == EINVAL) contents.reset(::memfd_create("flame-upload", MFD_CLOEXEC));
  if (!contents) {
    throw base::errno_error(
        "the board cannot run a program from memory, which needs CONFIG_MEMFD_CREATE and a "
        "vm.memfd_noexec below 2");
  }
  return {name, std::move(contents), piece.file_bytes()};
}

}  // namespace

void add_upload(Uploads& files, const wire::Upload& piece) {
  if (!piece.name().empty()) {
    if (files.size() == kMostUploads) throw base::Error("a program can have at most 63 files");
    files.push_back(begin_upload(piece));
  }
  const std::string& data = piece.data();
  if (files.empty() || data.size() > files.back().missing_bytes) {
    throw base::Error("the host sent a piece of no file");
  }
  UploadedFile& file = files.back();
  if (::write(file.contents.get(), data.data(), data.size()) != std::ssize(data)) {
    throw base::errno_error("cannot keep " + file.name + " in the board's memory");
  }
  file.missing_bytes -= data.size();
}

}  // namespace flame::agent::bench
