flame_test(link_test SOURCES board_address_test.cc LINK flame_link)
