// A server with one small leak among much else. It prints what it has leaked.
//
//   split_fields      allocates most often, and frees it all
//   format_reply      allocates most bytes, and frees it all
//   cache_put         grows until it has 400 entries, and then replaces the oldest
//   remember_session  loses 200 bytes in one request of 20

#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <list>
#include <string>
#include <vector>

#include "workload.h"

namespace {

constexpr size_t kSessionBytes = 200;

void use(const void* block) {
  __asm__ volatile("" : : "r"(block) : "memory");
}

}  // namespace

extern "C" FRAME void split_fields(unsigned request) {
  std::vector<std::string> fields;
  for (unsigned i = 0; i < 12; ++i) fields.emplace_back(90 + (request * 11 + i * 29) % 320, 'f');
  use(fields.data());
}

extern "C" FRAME void format_reply(unsigned request) {
  void* reply = malloc(4096 + request * 13 % 4096);
  use(memset(reply, 'r', 4096));
  free(reply);
  STAY();
}

extern "C" FRAME void cache_put() {
  static auto& entries = *new std::list<std::string>;
  entries.emplace_back(240, 'c');
  if (entries.size() > 400) entries.pop_front();
}

extern "C" FRAME bool remember_session(unsigned request) {
  void* session = malloc(kSessionBytes);
  use(memset(session, 's', kSessionBytes));
  const bool has_failed = request % 20 == 7;
  if (!has_failed) free(session);
  return !has_failed;
}

int main(int argc, char** argv) {
  const double start_s = now_s();
  const double end_s = deadline_s(argc, argv);
  size_t leaked = 0;
  size_t leaked_early = 0;  // In the first nine tenths of the run.
  for (unsigned request = 0;; ++request) {
    split_fields(request);
    cache_put();
    if (!remember_session(request)) leaked += kSessionBytes;
    format_reply(request);
    if (request % 4 != 0) continue;
    usleep(2000);
    const double time_s = now_s();
    if (time_s > end_s) break;
    if (time_s - start_s < 0.9 * (end_s - start_s)) leaked_early = leaked;
  }
  printf("leaked %zu\nearly %zu\n", leaked, leaked_early);
  return 0;
}
