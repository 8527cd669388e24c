// With an argument, it runs only parse(int), or only parse(const char*).
#include "burn.h"

extern "C" void run_net();
extern "C" void run_disk();
extern "C" void run_other_disk();
void run_peer();

namespace {
CALLED void hidden() {
  BURN(13);
}
}  // namespace

CALLED void parse(int) {
  BURN(15);
}

CALLED void parse(const char*) {
  BURN(17);
}

CALLED void encode(int) {
  BURN(19);
}

CALLED void encode(double value) {
  encode(static_cast<int>(value));
  RETURN_HERE();
}

namespace shapes {
struct Point {};
}  // namespace shapes
using Count = unsigned long;

static INLINED void scale(Count) {
  BURN(21);
}

static INLINED void scale(const shapes::Point&) {
  BURN(23);
}

struct Root {};
struct Base : virtual Root {
  CALLED Base() { BURN(25); }
};
struct Derived : Base {};

int main(int count, char** arguments) {
  if (count == 1 || arguments[1][0] == 'i') parse(count);
  if (count == 1 || arguments[1][0] == 'c') parse(arguments[0]);
  if (count > 1) return 0;
  encode(1.0 * count);
  scale(Count{1});
  scale(shapes::Point());
  hidden();
  run_peer();
  run_net();
  run_disk();
  run_other_disk();
  const Base complete;
  const Derived partial;
  return 0;
}
