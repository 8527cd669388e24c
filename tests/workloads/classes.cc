// C++: a virtual call (50%), a template with an inlined member (30%), and a function that
// libstdc++ calls back (20%).

#include <ostream>
#include <streambuf>

#include "workload.h"

namespace codec {

class Stage {
 public:
  virtual ~Stage() = default;
  virtual void process(uint64_t iterations) = 0;
};

class Decoder : public Stage {
 public:
  FRAME void process(uint64_t iterations) override {
    spin(iterations);
    STAY();
  }
};

template <typename Sample>
class Window {
 public:
  FRAME void slide(uint64_t iterations) { accumulate(iterations); }

 private:
  __attribute__((always_inline)) void accumulate(uint64_t iterations) {
    spin(iterations);
    STAY();
  }
};

class Sink : public std::streambuf {
 public:
  uint64_t iterations = 0;

 private:
  FRAME int overflow(int character) override {
    spin(iterations);
    return character;
  }
};

FRAME void run_pipeline(Stage& stage, Sink& sink, std::ostream& stream, uint64_t unit) {
  stage.process(10 * unit);
  Window<float>().slide(6 * unit);
  sink.iterations = 4 * unit;
  stream.put('x');
  STAY();
}

}  // namespace codec

int main(int argc, char** argv) {
  const double end_s = deadline_s(argc, argv);
  codec::Decoder decoder;
  codec::Sink sink;
  std::ostream stream(&sink);
  while (now_s() < end_s) codec::run_pipeline(decoder, sink, stream, next_unit());
  return 0;
}
