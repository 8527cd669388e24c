#pragma once

#include <functional>
#include <memory>
#include <string>

namespace flame::host::live {

// Serves one page and its data on loopback, at a URL that cannot be guessed. It has a thread of
// its own, on which it calls the two functions.
class LiveServer {
 public:
  struct Data {
    std::string tag;  // Changes whenever the JSON does.
    bool ended = false;
    std::function<std::string()> json;  // Not called for a page that already has this tag.
  };

  // Throws Error if it cannot listen.
  LiveServer(std::function<std::string()> page, std::function<Data()> data);
  ~LiveServer();

  // "http://127.0.0.1:PORT/SECRET/"
  std::string url() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace flame::host::live
