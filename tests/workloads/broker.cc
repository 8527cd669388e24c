// A message broker with a planted fault: topic_matches compiles its pattern for every message, so
// that nearly all of the program's time is in the C++ library, on three threads.

#include <pthread.h>

#include <chrono>
#include <regex>
#include <string>
#include <thread>

#include "workload.h"

namespace {

class Subscription {
 public:
  FRAME void deliver(const std::string& topic) {
    if (topic_matches(topic)) ++delivered_;
  }

 private:
  bool topic_matches(const std::string& topic) const {
    return std::regex_match(topic, std::regex(filter_));
  }

  std::string filter_ = "plant/line[0-9]+/(speed|load)";
  long delivered_ = 0;
};

FRAME std::string next_topic(long message) {
  spin(200);
  return "plant/line" + std::to_string(message % 12) + "/speed";
}

void serve(int number) {
  pthread_setname_np(pthread_self(), ("worker-" + std::to_string(number)).c_str());
  Subscription subscription;
  for (long message = 0;; ++message) {
    subscription.deliver(next_topic(message));
    if (message % 64 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

}  // namespace

int main() {
  std::thread workers[] = {std::thread(serve, 1), std::thread(serve, 2), std::thread(serve, 3)};
  for (std::thread& worker : workers) worker.join();
}
