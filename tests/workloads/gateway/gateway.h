// A small sensor gateway, as the program to show a profile of. It polls simulated vibration
// sensors over a socket, analyses each reading, and publishes compressed, signed reports to
// /dev/null. The work is real; the sensors and the signature are make-believe.
#pragma once

#include <stddef.h>
#include <stdint.h>

// Keeps a function out of line, as a larger program's would be.
#define STAGE __attribute__((noinline))

enum { kSensors = 8, kSamples = 256, kBands = 12 };

typedef struct {
  int sensor;
  float samples[kSamples];
} Reading;

typedef struct {
  int sensor;
  float median, rms;
  float band_db[kBands];
} Summary;

typedef struct {
  int sensor_fd, gateway_fd;
  uint32_t tick;
} Bus;

// Those that return int give 0 on success.
int bus_open(Bus* bus);
int poll_sensor(Bus* bus, int sensor, Reading* reading);
void analyse_reading(Reading* reading, Summary* summary);
int publish_report(int uplink_fd, const Summary summaries[kSensors]);
