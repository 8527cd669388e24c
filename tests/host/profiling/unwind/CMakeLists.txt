flame_test(unwind_test
  SOURCES armv7_test.cc assembled_program.cc callers_test.cc extensions_test.cc function_starts_test.cc real_code_test.cc wrong_tables_test.cc riscv64_test.cc unwinder_test.cc
          x86_64_test.cc
  LINK common::base host::profiling::unwind flame_unwind_agreement flame_test_support)
set_target_properties(unwind_test PROPERTIES UNITY_BUILD OFF)
