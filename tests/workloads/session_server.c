// A server whose open_session leaks on an error path, beside a cache that fills and a buffer that
// is freed at once.
#include <string.h>
#include <unistd.h>

#include "workload.h"

enum { kCacheSlots = 1500 };

static void* volatile last;

static void* touched(void* block, size_t bytes) {
  last = memset(block, 1, bytes);
  return block;
}

FRAME static void load_config(void) {
  touched(malloc(150000), 150000);
}

FRAME static void cache_reply(unsigned request) {
  static void* slots[kCacheSlots];
  free(slots[request % kCacheSlots]);
  slots[request % kCacheSlots] = touched(malloc(300), 300);
}

FRAME static void open_session(unsigned request) {
  void* session = touched(malloc(500), 500);
  if (request % 4 == 0) return;
  free(session);
}

FRAME static void render_reply(void) {
  free(touched(malloc(2000), 2000));
}

int main(int argc, char** argv) {
  const double end_s = deadline_s(argc, argv);
  load_config();
  for (unsigned request = 0; now_s() < end_s; ++request) {
    open_session(request);
    cache_reply(request);
    render_reply();
    usleep(2000);
  }
}
