# What is installed beside the static agents, and the packages of it all.

set(bin ${PROJECT_BINARY_DIR}/bin)
set(made ${CMAKE_CURRENT_BINARY_DIR}/share)

add_custom_command(
  OUTPUT ${made}/man/man1/flamehost.1.gz
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${made}
  COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/describe_commands.py ${bin} ${made}
  DEPENDS flamehost flameagent describe_commands.py completions.py help_text.py man_pages.py
  COMMENT "Writing man pages and shell completion from --help"
  VERBATIM)
add_custom_target(manuals ALL DEPENDS ${made}/man/man1/flamehost.1.gz)

install(PROGRAMS ${bin}/flamehost ${bin}/flameagent DESTINATION bin)
install(DIRECTORY ${made}/ DESTINATION share)
install(FILES ../include/flame_span.h DESTINATION include)
install(FILES ../README.md ../CHANGELOG.md ../LICENSE DESTINATION share/doc/flamehost)
install(FILES ../LICENSE DESTINATION share/doc/flamehost RENAME copyright)
install(DIRECTORY ../docs DESTINATION share/doc/flamehost)
# These are for boards. Installing flamehost must not start an agent on the workstation.
install(FILES flameagent.service flamerecorder.service DESTINATION share/flamehost)
install(PROGRAMS flameagent.init flamerecorder.init DESTINATION share/flamehost)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The flamehost project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Profiler for embedded Linux boards")
set(CPACK_PACKAGE_DESCRIPTION
    "Draws flame graphs of stripped programs on RISC-V and Arm boards. It holds\nflamehost for the workstation, and a static agent for each architecture.")
set(CPACK_PACKAGE_FILE_NAME flamehost-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS openssh-client)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libdebuginfod1, llvm") # For --debuginfod, and for annotate.
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
