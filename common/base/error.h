#pragma once

#include <cerrno>
#include <cstring>
#include <stdexcept>
#include <string>

namespace flame::base {

// A failure for the user to read: the text names the cause and the remedy. Exit status 1.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A wrong command line. Exit status 2.
class UsageError : public Error {
 public:
  using Error::Error;
};

// "cannot open run.flame" becomes "cannot open run.flame: Permission denied".
inline Error errno_error(const std::string& what, int code = errno) {
  return Error(what + ": " + std::strerror(code));
}

}  // namespace flame::base
