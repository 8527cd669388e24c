#include "host/link/upload.h"

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "host/link/board_task.h"

namespace flame::host::link {
namespace {

// Each is answered before the next is sent, so that heartbeats get through on a slow link.
constexpr uint64_t kUploadPieceBytes = 32 << 10;

}  // namespace

bool upload(AgentLink& link, const std::string& path, const std::string& name) {
  std::error_code failure;
  uint64_t left = std::filesystem::file_size(path, failure);
  std::ifstream file(path, std::ios::binary);
  if (failure || !file) throw base::errno_error("cannot read " + path);

  wire::Request request;
  wire::Upload& piece = *request.mutable_upload();
  const auto read_piece = [&] {
    std::string& data = *piece.mutable_data();
    data.resize(std::min(left, kUploadPieceBytes));
    left -= data.size();
    if (!file.read(data.data(), std::ssize(data))) {
      throw base::Error(path + " changed while it was being sent");
    }
  };
  piece.set_name(name);
  piece.set_file_bytes(left);
  read_piece();
  for (BoardTask task(link, request);;) {
    if (!task.next_reply().has_uploaded()) continue;
    if (task.interrupted() || left == 0) return !task.interrupted();
    piece.Clear();
    read_piece();
    link.send(request);
  }
}

}  // namespace flame::host::link
