#pragma once

#include <chrono>
#include <functional>
#include <thread>

#include "common/net/plain_socket.h"

namespace flame::test {

// False if it has not been so within a minute, which only turns a hang into a failure.
inline bool eventually(const std::function<bool()>& condition) {
  using namespace std::chrono_literals;
  for (const net::Deadline end = net::deadline_in(60s); !net::has_passed(end);
       std::this_thread::sleep_for(20ms)) {
    if (condition()) return true;
  }
  return false;
}

}  // namespace flame::test
