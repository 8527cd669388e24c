#include <algorithm>
#include <string_view>

#include "agent/probes/coremark/workload.h"

namespace flame::agent::probes::coremark {
namespace {

enum State { kStart, kInvalid, kSign, kExpMark, kInteger, kFraction, kExpSign, kScientific };
constexpr int kStates = 8;

constexpr std::string_view kTokens[][4] = {{"5012", "1234", "-874", "+122"},
                                           {"35.54400", ".1234500", "-110.700", "+0.64400"},
                                           {"5.500e+3", "-.123e-2", "-87e+832", "+0.6e-12"},
                                           {"T0.3e-1F", "-T.T++Tq", "1T3.4e4z", "34.0e-T^"}};
constexpr int kTokenKindOfRow[] = {0, 0, 0, 1, 1, 2, 2, 3};

bool is_digit(uint8_t c) {
  return c >= '0' && c <= '9';
}

bool is_sign(uint8_t c) {
  return c == '+' || c == '-';
}

State next_state(State state, uint8_t c, uint32_t* transitions) {
  switch (state) {
    case kStart:
      ++transitions[kStart];
      if (is_digit(c)) return kInteger;
      if (is_sign(c)) return kSign;
      if (c == '.') return kFraction;
      ++transitions[kInvalid];
      return kInvalid;
    case kSign:
      ++transitions[kSign];
      if (is_digit(c)) return kInteger;
      return c == '.' ? kFraction : kInvalid;
    case kInteger:
      if (is_digit(c)) return kInteger;
      ++transitions[kInteger];
      return c == '.' ? kFraction : kInvalid;
    case kFraction:
      if (is_digit(c)) return kFraction;
      ++transitions[kFraction];
      return c == 'e' || c == 'E' ? kExpMark : kInvalid;
    case kExpMark:
      ++transitions[kExpMark];
      return is_sign(c) ? kExpSign : kInvalid;
    case kExpSign:
      ++transitions[kExpSign];
      return is_digit(c) ? kScientific : kInvalid;
    case kScientific:
      if (is_digit(c)) return kScientific;
      ++transitions[kInvalid];
      return kInvalid;
    default:
      return state;
  }
}

[[gnu::noinline]] State scan(const uint8_t*& position, uint32_t* transitions) {
  const uint8_t* next = position;
  State state = kStart;
  while (*next != 0 && state != kInvalid) {
    const uint8_t c = *next++;
    if (c == ',') break;
    state = next_state(state, c, transitions);
  }
  position = next;
  return state;
}

void sweep(const uint8_t* position, uint32_t* ends, uint32_t* transitions) {
  while (*position != 0) ++ends[scan(position, transitions)];
}

void scramble(Text& text, int step, uint8_t mask) {
  for (uint32_t offset = 0; offset < kRegionBytes; offset += step) {
    if (text[offset] != ',') text[offset] ^= mask;
  }
}

}  // namespace

void fill_text(Text& text, const Seeds& seeds) {
  std::ranges::fill(text, 0);
  size_t length = 0;
  for (unsigned n = seeds.first + 1;; ++n) {
    const std::string_view token = kTokens[kTokenKindOfRow[n % 8]][n / 8 % 4];
    if (length + token.size() + 1 >= kRegionBytes - 1) return;
    *std::ranges::copy(token, text + length).out = ',';
    length += token.size() + 1;
  }
}

uint16_t run_text_job(Text& text, const Seeds& seeds, int step, uint16_t crc) {
  uint32_t ends[kStates] = {};
  uint32_t transitions[kStates] = {};
  sweep(text, ends, transitions);
  scramble(text, step, seeds.first);
  sweep(text, ends, transitions);
  scramble(text, step, seeds.second);
  for (int state = 0; state < kStates; ++state) {
    crc = fold32(transitions[state], fold32(ends[state], crc));
  }
  return crc;
}

}  // namespace flame::agent::probes::coremark
