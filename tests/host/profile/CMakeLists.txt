flame_test(profile_test SOURCES profile_test.cc LINK flame_profile)
