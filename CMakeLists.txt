cmake_minimum_required(VERSION 3.22)
project(fedquota VERSION 0.9.1 DESCRIPTION "Federated quota controller for Karmada and Kubernetes" LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

# Most of the compiler's time goes to the libraries' headers, so each target is compiled as one file.
option(CMAKE_UNITY_BUILD "Compile each target as one file" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
option(BUILD_TESTING "Build the tests and benchmarks" ON)
set(FEDQUOTA_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined or thread")

include(cmake/toolchain.cmake)
include(cmake/dependencies.cmake)
include(cmake/layers.cmake)

# The top layers come first. They take longest to compile, and Ninja starts in this order.
fedquota_layer(cli PUBLIC fedquota_server CLI11::CLI11
                   PRIVATE absl::strings absl::time ${CSV_LIBRARY} OpenSSL::SSL PkgConfig::Utf8proc spdlog::spdlog)
fedquota_layer(server PUBLIC fedquota_metrics fedquota_store fedquota_webhook PRIVATE OpenSSL::SSL spdlog::spdlog)
fedquota_layer(webhook PUBLIC fedquota_service PkgConfig::Prometheus
                       PRIVATE Boost::headers OpenSSL::SSL spdlog::spdlog)
fedquota_layer(metrics PUBLIC fedquota_controller)
fedquota_layer(controller PUBLIC fedquota_service fedquota_kube PkgConfig::Prometheus
                          PRIVATE ZLIB::ZLIB spdlog::spdlog)
fedquota_layer(kube PUBLIC fedquota_base Threads::Threads
                    PRIVATE Boost::headers cpprestsdk::cpprest OpenSSL::SSL PkgConfig::Yaml simdjson::simdjson)
fedquota_layer(store PUBLIC fedquota_storage PRIVATE PkgConfig::RocksDB spdlog::spdlog)
fedquota_layer(service PUBLIC fedquota_hours fedquota_queue fedquota_replication Threads::Threads)
fedquota_layer(quota/replication PUBLIC fedquota_admission fedquota_sync PRIVATE simdjson::simdjson)
fedquota_layer(quota/sync PUBLIC fedquota_ledger PRIVATE simdjson::simdjson)
fedquota_layer(quota/queue PUBLIC fedquota_admission)
fedquota_layer(quota/hours PUBLIC fedquota_ledger)
fedquota_layer(quota/admission PUBLIC fedquota_direct fedquota_ledger)
fedquota_layer(quota/ledger PUBLIC fedquota_devices fedquota_limits fedquota_storage)
fedquota_layer(quota/storage PUBLIC fedquota_consumer PRIVATE simdjson::simdjson)
fedquota_layer(quota/direct PUBLIC fedquota_karmada)
fedquota_layer(quota/karmada PUBLIC fedquota_consumer fedquota_limits)
fedquota_layer(quota/consumer PUBLIC fedquota_cost)
fedquota_layer(quota/limits PUBLIC fedquota_model)
fedquota_layer(quota/devices PUBLIC fedquota_model)
fedquota_layer(quota/cost PUBLIC fedquota_model PRIVATE PkgConfig::Lua)
fedquota_layer(quota/model PUBLIC fedquota_base PRIVATE Boost::headers simdjson::simdjson)
fedquota_layer(base PUBLIC nlohmann_json::nlohmann_json tl::expected fmt::fmt
                    PRIVATE absl::strings absl::time PkgConfig::Utf8proc spdlog::spdlog)
# `fedquota crds` prints the chart's file.
set(crds_file ${PROJECT_SOURCE_DIR}/manifests/chart/files/crds.yaml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${crds_file})
file(READ ${crds_file} crds)
file(CONFIGURE OUTPUT include/cli/crds.inc CONTENT "R\"yaml(@crds@)yaml\"\n" @ONLY)
target_compile_definitions(fedquota_server PUBLIC FEDQUOTA_VERSION="${PROJECT_VERSION}")

add_executable(fedquota cli/main.cpp)
target_link_libraries(fedquota PRIVATE fedquota_cli allocator)
# No file of the program may be built with -O0, not even the slow ones that parse flags: the linker keeps one copy of
# each template and inline function, and would give the whole program the unoptimised ones.

include(cmake/packaging.cmake)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
