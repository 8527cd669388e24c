flame_program(write_fixture_pages
  SOURCES day_fixture.cc latency_fixtures.cc memory_fixtures.cc tracks_fixtures.cc
          write_fixture_pages.cc
  LINK host::profiling::export host::profiling::import::text host::profiling::model
       host::profiling::page host::profiling::views host::scores::model host::scores::views fmt::fmt)
set_target_properties(write_fixture_pages PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_test(NAME Browser.InstallsPackages COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install_packages.sh
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(Browser.InstallsPackages PROPERTIES FIXTURES_SETUP node_packages TIMEOUT 600)

file(GLOB viewer_model ${PROJECT_SOURCE_DIR}/host/viewer/model/*.ts)

# Node 18 runs no TypeScript, so each test is bundled first.
foreach(suite IN ITEMS diff diff_source explore heat html latency live memory overview pivots print
                       scores search source speedscope svg tracks)
  add_custom_command(
    OUTPUT ${suite}.test.js
    COMMAND ${ESBUILD} ${CMAKE_CURRENT_SOURCE_DIR}/${suite}.test.ts --bundle --platform=node
            --external:ajv --external:playwright-core --external:speedscope
            --define:WITH_LATENCY=true --define:WITH_MEMORY=true --sourcemap=inline
            --log-level=warning --outfile=${suite}.test.js
    DEPENDS ${suite}.test.ts diff_pages.ts graph_page.ts harness.ts ${viewer_model}
            ${PROJECT_SOURCE_DIR}/host/viewer/comparison/colours.json
    VERBATIM)
  add_custom_target(browser_${suite}_test ALL DEPENDS ${suite}.test.js write_fixture_pages)
  add_test(NAME Browser.${suite} COMMAND node --enable-source-maps ${suite}.test.js)
  set_tests_properties(Browser.${suite} PROPERTIES FIXTURES_REQUIRED node_packages TIMEOUT 600
                       ENVIRONMENT NODE_PATH=${PROJECT_SOURCE_DIR}/node_modules)
endforeach()

add_dependencies(browser_diff_test flamehost)
add_dependencies(browser_diff_source_test flameagent flamehost)
add_dependencies(browser_print_test flamehost)
add_dependencies(browser_source_test flameagent flamehost workload-hot-lines-native)
add_dependencies(browser_live_test flameagent flamehost workload-frames-native
                 workload-gateway-native workload-session-server-native)
set_tests_properties(Browser.live PROPERTIES RUN_SERIAL TRUE)
