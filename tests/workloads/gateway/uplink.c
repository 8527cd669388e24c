#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "gateway.h"

enum { kReportBytes = 4096, kWindowBytes = 32, kMinMatch = 3, kMaxMatch = 127, kSignRounds = 12 };

typedef struct {
  size_t size;
  char bytes[kReportBytes];
} Buffer;

typedef struct {
  size_t distance, length;
} Match;

static inline void append(Buffer* buffer, const void* bytes, size_t size) {
  if (size > kReportBytes - buffer->size) return;
  memcpy(buffer->bytes + buffer->size, bytes, size);
  buffer->size += size;
}

STAGE static void json_number(Buffer* json, const char* before, double value) {
  char text[64];
  snprintf(text, sizeof text, "%s%.5g", before, value);
  append(json, text, strlen(text));
}

static inline void json_bands(Buffer* json, const float* band_db) {
  for (int i = 0; i < kBands; ++i) json_number(json, i == 0 ? ",\"bands\":[" : ",", band_db[i]);
  append(json, "]", 1);
}

STAGE static void encode_json(const Summary* summary, Buffer* json) {
  json_number(json, "{\"sensor\":", summary->sensor);
  json_number(json, ",\"median\":", summary->median);
  json_number(json, ",\"rms\":", summary->rms);
  json_bands(json, summary->band_db);
  append(json, "}\n", 2);
}

static inline size_t match_length(const char* here, size_t distance, size_t limit) {
  const char* earlier = here - distance;
  size_t length = 0;
  while (length < limit && here[length] == earlier[length]) ++length;
  return length;
}

STAGE static Match find_longest_match(const Buffer* text, size_t at) {
  const size_t limit = text->size - at < kMaxMatch ? text->size - at : kMaxMatch;
  Match best = {0, 0};
  for (size_t distance = 1; distance <= at && distance <= kWindowBytes; ++distance) {
    const size_t length = match_length(text->bytes + at, distance, limit);
    if (length > best.length) best = (Match){distance, length};
  }
  return best;
}

// The text is ASCII, so a byte with its top bit set can introduce a match.
STAGE static void compress_payload(const Buffer* text, Buffer* packed) {
  for (size_t at = 0; at < text->size;) {
    const Match match = find_longest_match(text, at);
    if (match.length < kMinMatch) {
      append(packed, &text->bytes[at++], 1);
    } else {
      append(packed, (uint8_t[]){(uint8_t)(0x80 | match.length), (uint8_t)match.distance}, 2);
      at += match.length;
    }
  }
}

static inline uint64_t mix_round(uint64_t state) {
  return (state ^ state >> 29) * 0x9e3779b97f4a7c15u + 1;
}

STAGE static uint64_t digest_payload(const Buffer* payload, uint64_t state) {
  for (size_t i = 0; i < payload->size; ++i) {
    state ^= (uint8_t)payload->bytes[i];
    for (int round = 0; round < kSignRounds; ++round) state = mix_round(state);
  }
  return state;
}

static inline void sign_message(Buffer* message) {
  const uint64_t tag = digest_payload(message, message->size);
  append(message, &tag, sizeof tag);
}

int publish_report(int uplink_fd, const Summary summaries[kSensors]) {
  static Buffer json, message;
  json.size = message.size = 0;
  for (int i = 0; i < kSensors; ++i) encode_json(&summaries[i], &json);
  compress_payload(&json, &message);
  sign_message(&message);
  return write(uplink_fd, message.bytes, message.size) < 0 ? -1 : 0;
}
