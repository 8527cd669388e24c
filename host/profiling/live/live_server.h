#pragma once

#include <functional>
#include <memory>
#include <string>

namespace flame::host::live {

// Serves one page and its data on loopback, at a URL that cannot be guessed. It has a thread of
// its own, on which it calls the functions. host/viewer/live.ts asks for these relative URLs:
//   data    A line of JSON with the profile, and with --source another with that. It has an ETag,
//           and is 304 while that is unchanged.
//   status  One line of JSON.
//   end     Held until end() is called. The status, and then the lines of `data`.
class LiveServer {
 public:
  struct Data {
    std::string tag;                    // Changes whenever the JSON does.
    std::function<std::string()> json;  // Not called for a page that already has this tag.
  };

  struct Content {
    std::function<std::string()> page;
    std::function<Data()> data;
    std::function<std::string()> status;
  };

  // Throws Error if it cannot listen.
  explicit LiveServer(Content content);
  ~LiveServer();

  // "http://127.0.0.1:PORT/SECRET/"
  std::string url() const;

  // Answers the requests for `end`, and waits a limited time until they have been sent.
  void end();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace flame::host::live
