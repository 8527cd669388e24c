#include "agent/probes/coremark/workload.h"

namespace flame::agent::probes::coremark {
namespace {

template <typename Visit>
void for_each_cell(uint32_t order, Visit visit) {
  for (uint32_t row = 0; row < order; ++row) {
    for (uint32_t column = 0; column < order; ++column) visit(row * order + column);
  }
}

void add_constant(uint32_t order, int16_t* a, int16_t constant) {
  for_each_cell(order, [&](uint32_t cell) { a[cell] += constant; });
}

void multiply_by_vector(uint32_t order, const int16_t* a, const int16_t* vector, int32_t* c) {
  for (uint32_t row = 0; row < order; ++row) {
    c[row] = 0;
    for (uint32_t column = 0; column < order; ++column) {
      c[row] += a[row * order + column] * vector[column];
    }
  }
}

template <typename Term>
void multiply(uint32_t order, const int16_t* a, const int16_t* b, int32_t* c, Term term) {
  for (uint32_t row = 0; row < order; ++row) {
    for (uint32_t column = 0; column < order; ++column) {
      int32_t sum = 0;
      for (uint32_t inner = 0; inner < order; ++inner) {
        sum += term(a[row * order + inner] * b[inner * order + column]);
      }
      c[row * order + column] = sum;
    }
  }
}

uint16_t summarize(uint32_t order, const int32_t* c, int32_t limit) {
  int32_t total = 0;
  int32_t previous = 0;
  uint16_t score = 0;
  for_each_cell(order, [&](uint32_t cell) {
    total += c[cell];
    if (total > limit) {
      score += 10;
      total = 0;
    } else {
      score += c[cell] > previous ? 1 : 0;
    }
    previous = c[cell];
  });
  return score;
}

}  // namespace

void fill_matrices(Matrices& matrices, const Seeds& seeds) {
  uint32_t x = seeds.first + 65536 * seeds.second;
  if (x == 0) x = 1;
  for (uint32_t k = 1; k <= matrices.order * matrices.order; ++k) {
    x = k * x % 65536;
    matrices.b[k - 1] = static_cast<int16_t>(x + k);
    matrices.a[k - 1] = static_cast<int16_t>((x + 2 * k) % 256);
  }
}

uint16_t run_matrix_job(Matrices& matrices, int16_t constant, uint16_t crc) {
  const uint32_t order = matrices.order;
  int16_t* a = matrices.a;
  const int16_t* b = matrices.b;
  int32_t* c = matrices.c;
  uint16_t scores = 0;
  const auto fold_score = [&] { scores = fold16(summarize(order, c, constant - 4096), scores); };

  add_constant(order, a, constant);
  for_each_cell(order, [&](uint32_t cell) { c[cell] = a[cell] * constant; });
  fold_score();
  multiply_by_vector(order, a, b, c);
  fold_score();
  multiply(order, a, b, c, [](int32_t product) { return product; });
  fold_score();
  multiply(order, a, b, c,
           [](int32_t product) { return ((product >> 2) & 0xf) * ((product >> 5) & 0x7f); });
  fold_score();
  add_constant(order, a, -constant);
  return fold16(scores, crc);
}

}  // namespace flame::agent::probes::coremark
