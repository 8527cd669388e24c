#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace flame::agent::os {

// Data that one run of the agent leaves for the next, in a file in RAM that only its user can read.
// It is never written to a disk, nor where memory is short.
class KeptFile {
 public:
  struct Contents {
    std::vector<std::string_view> parts;  // Each starts on a multiple of 8.
    std::shared_ptr<const void> mapping;  // Keeps them valid.
  };

  // `root` is the directory that holds /proc, /run and /tmp.
  KeptFile(std::string_view kind, std::string root);

  // Only what this user stored under the same key. A file of this user's that is stale or damaged
  // is removed.
  std::optional<Contents> load(std::string_view key) const;
  // Returns the stored copy, so that the caller can free its own.
  std::optional<Contents> store(std::string_view key,
                                std::span<const std::string_view> parts) const;

 private:
  std::string name_;
  std::string root_;
};

}  // namespace flame::agent::os
