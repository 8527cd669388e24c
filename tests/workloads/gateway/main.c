#include <fcntl.h>
#include <stdio.h>

#include "../workload.h"
#include "gateway.h"

STAGE static int collect_readings(Bus* bus, Reading readings[kSensors]) {
  for (int sensor = 0; sensor < kSensors; ++sensor) {
    if (poll_sensor(bus, sensor, &readings[sensor]) != 0) return -1;
  }
  return 0;
}

STAGE static int run_event_loop(Bus* bus, int uplink_fd, double end_s) {
  static Reading readings[kSensors];
  Summary summaries[kSensors];
  while (now_s() < end_s) {
    if (collect_readings(bus, readings) != 0) return -1;
    for (int i = 0; i < kSensors; ++i) analyse_reading(&readings[i], &summaries[i]);
    if (publish_report(uplink_fd, summaries) != 0) return -1;
  }
  return 0;
}

int main(int argc, char** argv) {
  Bus bus;
  const int uplink_fd = open("/dev/null", O_WRONLY);
  if (uplink_fd < 0 || bus_open(&bus) != 0 ||
      run_event_loop(&bus, uplink_fd, deadline_s(argc, argv)) != 0) {
    perror("gateway");
    return 1;
  }
  return 0;
}
