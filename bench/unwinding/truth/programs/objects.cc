// What C++ adds: constructors before main, virtual calls and thunks, and exceptions.
#include "shapes.h"

namespace {

volatile long total;

APART long leaf(long value) {
  return opaque(value * 3 + 1);
}

struct Guard {
  APART explicit Guard(long start) : value(leaf(start)) {}
  APART ~Guard() { total = total + leaf(value); }
  long value;
};

const Guard global(1);

struct Named {
  virtual ~Named() = default;
  virtual long name() const = 0;
};

struct Sized {
  virtual ~Sized() = default;
  virtual long size(long scale) const = 0;
};

struct Box : Named, virtual Sized {
  APART long name() const override { return leaf(side) + 1; }
  APART long size(long scale) const override { return leaf(side * scale) + side; }
  long side = opaque(2);
};

template <typename Type>
Type* hidden(Type* object) {
  return reinterpret_cast<Type*>(opaque(reinterpret_cast<long>(object)));
}

APART long forwards(const Sized& sized) {
  return sized.size(3);
}

APART long uses_objects() {
  static const Guard once(opaque(4));
  Named* named = hidden<Named>(new Box);
  const long sum = named->name() + forwards(*dynamic_cast<Sized*>(named));
  delete named;
  return sum + once.value;
}

struct Failure {
  long code;
};

APART long throws(long value) {
  if (leaf(value) > 5) throw Failure{value};
  return value;
}

APART long cleans_up(long value) {
  const Guard guard(value);
  return throws(value) + guard.value;
}

APART long catches(long value) {
  try {
    return cleans_up(0) + cleans_up(value);
  } catch (const Failure& failure) {
    return leaf(failure.code) + value;
  }
}

}  // namespace

int main() {
  total = uses_objects() + catches(opaque(7));
}
