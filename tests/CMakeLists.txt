# Most of a file's time goes to the headers that it shares with its neighbours.
set(CMAKE_UNITY_BUILD ON)

add_subdirectory(support)
add_subdirectory(workloads)
flame_add_directories(common agent host)
add_subdirectory(fuzz)
if(NOT FLAME_SANITIZE)
  add_subdirectory(browser)
  add_subdirectory(end_to_end)
  add_subdirectory(faults)
  add_subdirectory(install)
  add_subdirectory(boards)
endif()
