flame_test(base_test SOURCES elf_identity_test.cc LINK common::base)
