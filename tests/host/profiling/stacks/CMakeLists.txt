flame_test(stacks_test
  SOURCES address_space_test.cc kernel_frames_test.cc resolver_test.cc
  LINK common::base host::profiling::stacks host::support flame_test_support
  DEPENDS workload-toy-kernel-native workload-toy.ko-native)
