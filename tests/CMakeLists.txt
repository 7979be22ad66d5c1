find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

# Tests spend their time waiting, and optimising them would take longer than running them.
add_compile_options(-O0)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${support_sources})
set(include_root ${PROJECT_BINARY_DIR}/include/tests)
file(MAKE_DIRECTORY ${include_root})
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${include_root}/tests SYMBOLIC)
target_include_directories(test_support PUBLIC ${include_root})
target_link_libraries(test_support PUBLIC fedquota_cli GTest::gmock OpenSSL::SSL spdlog::spdlog)
set_source_files_properties(support/paths.cpp PROPERTIES COMPILE_DEFINITIONS
  "SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";BUILD_DIR=\"${PROJECT_BINARY_DIR}\"")
# The benchmark and the simulation have their own builds of these.
set_source_files_properties(support/main.cpp support/socket.cpp support/model_api.cpp support/budgets.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_precompile_headers(test_support PRIVATE <gmock/gmock.h> <nlohmann/json.hpp> <filesystem> <thread>)

# fedquota_test_program(<name> <source>...)
function(fedquota_test_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE test_support)
  target_precompile_headers(${name} REUSE_FROM test_support)
  add_dependencies(${name} fedquota)
endfunction()

file(GLOB unit_sources CONFIGURE_DEPENDS cli/*.cpp controller/*.cpp kube/*.cpp quota/*.cpp server/*.cpp
  service/*.cpp  store/*.cpp webhook/*.cpp)
fedquota_test_program(unit_tests ${unit_sources})
target_link_libraries(unit_tests PRIVATE rapidcheck)
gtest_discover_tests(unit_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES LABELS unit TIMEOUT 900)

# Each file is a program with a control plane of its own.
file(GLOB e2e_sources CONFIGURE_DEPENDS e2e/*_test.cpp)
foreach(source IN LISTS e2e_sources)
  get_filename_component(name ${source} NAME_WE)
  string(REGEX REPLACE "(.*)_test" "e2e_\\1" name ${name})
  fedquota_test_program(${name} ${source})
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES LABELS e2e TIMEOUT 900 COST 100 SKIP_RETURN_CODE 77)
endforeach()

add_subdirectory(bench)
add_subdirectory(fuzz)
add_subdirectory(simulation)
