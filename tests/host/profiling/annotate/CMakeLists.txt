flame_test(annotate_test
  SOURCES annotate_test.cc
  LINK common::base host::profiling::annotate host::profiling::model nlohmann_json::nlohmann_json
       flame_test_support
  DEPENDS flamehost flameagent workload-hot-lines-native workload-hot-lines-riscv64
          workload-hot-lines-aarch64)
