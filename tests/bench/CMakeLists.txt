find_package(benchmark REQUIRED)

# Unlike the tests, these make load, so they and the socket that they use are optimised.
add_compile_options(-O2)

add_executable(bench EXCLUDE_FROM_ALL chart.cpp generating_server.cpp load.cpp main.cpp payloads.cpp peers.cpp
               real_rows.cpp report.cpp generated_rows.cpp ../support/socket.cpp)
target_link_libraries(bench PRIVATE test_support)
add_dependencies(bench fedquota)

add_executable(microbench EXCLUDE_FROM_ALL microbench.cpp payloads.cpp)
target_link_libraries(microbench PRIVATE test_support benchmark::benchmark)

# These only arrange the runs.
set_source_files_properties(chart.cpp generated_rows.cpp main.cpp peers.cpp real_rows.cpp report.cpp
                            PROPERTIES COMPILE_OPTIONS -O0)
