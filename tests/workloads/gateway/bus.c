#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "gateway.h"

typedef struct {
  uint8_t sensor;
  uint8_t payload[2 * kSamples];
  uint8_t crc[2];
} Frame;

static inline uint16_t crc16_update(uint16_t crc, uint8_t byte) {
  crc ^= byte;
  for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ (crc & 1 ? 0xa001 : 0);
  return crc;
}

STAGE static uint16_t frame_crc(const Frame* frame) {
  uint16_t crc = crc16_update(0xffff, frame->sensor);
  for (size_t i = 0; i < sizeof frame->payload; ++i) crc = crc16_update(crc, frame->payload[i]);
  return crc;
}

static inline int sensor_noise(uint32_t tick) {
  return (int)(tick * tick * 2654435761u >> 24);
}

STAGE static int request_frame(Bus* bus, int sensor) {
  Frame frame = {.sensor = (uint8_t)sensor};
  for (int i = 0; i < kSamples; ++i) {
    const int level = i * (sensor + 3) % 64 * 40 + sensor_noise(++bus->tick);
    frame.payload[2 * i] = (uint8_t)(level >> 8);
    frame.payload[2 * i + 1] = (uint8_t)level;
  }
  const uint16_t crc = frame_crc(&frame);
  memcpy(frame.crc, &crc, sizeof crc);
  return write(bus->sensor_fd, &frame, sizeof frame) == sizeof frame ? 0 : -1;
}

static inline int verify_frame(const Frame* frame) {
  const uint16_t crc = frame_crc(frame);
  if (memcmp(frame->crc, &crc, sizeof crc) == 0) return 0;
  errno = EBADMSG;
  return -1;
}

STAGE static int receive_frame(Bus* bus, Frame* frame) {
  if (read(bus->gateway_fd, frame, sizeof *frame) != sizeof *frame) return -1;
  return verify_frame(frame);
}

static inline float calibrate(int level) {
  const float volts = (float)level / 1400 - 1;
  return volts * (9.81f + 0.02f * volts * volts);
}

STAGE static void decode_frame(const Frame* frame, Reading* reading) {
  reading->sensor = frame->sensor;
  for (int i = 0; i < kSamples; ++i) {
    reading->samples[i] = calibrate(frame->payload[2 * i] << 8 | frame->payload[2 * i + 1]);
  }
}

int bus_open(Bus* bus) {
  int fds[2];
  if (socketpair(AF_UNIX, SOCK_DGRAM, 0, fds) != 0) return -1;
  *bus = (Bus){.sensor_fd = fds[0], .gateway_fd = fds[1]};
  return 0;
}

int poll_sensor(Bus* bus, int sensor, Reading* reading) {
  Frame frame;
  if (request_frame(bus, sensor) != 0 || receive_frame(bus, &frame) != 0) return -1;
  decode_frame(&frame, reading);
  return 0;
}
