# The simulation is a program of its own, because it replaces the C library's threads and clocks. Unlike the other
# tests it never waits, so it is optimised, with the helpers that it calls most.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(simulated OBJECT ${sources} ../support/model_api.cpp ../support/budgets.cpp)
set_source_files_properties(main.cpp threads.cpp ../support/model_api.cpp ../support/budgets.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_options(simulated PRIVATE -O1)
target_link_libraries(simulated PUBLIC test_support ${CMAKE_DL_LIBS})

function(fedquota_simulation_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE simulated)
  set_target_properties(${name} PROPERTIES ENABLE_EXPORTS ON)
endfunction()

fedquota_simulation_program(simulation)
gtest_discover_tests(simulation DISCOVERY_MODE PRE_TEST TEST_FILTER "Simulation.*"
  PROPERTIES LABELS simulation TIMEOUT 1200 COST 200)

# fedquota_mutant(<name> <layer> <file> <text> <replacement> <guarantee>)
#
# Shows that the simulation can fail. The program mutant_<name> is the simulation with a copy of one file of the product,
# in which a safeguard is replaced. Its test requires the default seeds to break a guarantee that has those words.
function(fedquota_mutant name layer file text replacement guarantee)
  set(original ${PROJECT_SOURCE_DIR}/${file})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${original})
  # The linker can leave the original out only if it is an object file of its own.
  set_source_files_properties(${original} TARGET_DIRECTORY fedquota_${layer} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  file(READ ${original} code)
  string(FIND "${code}" "${text}" at)
  if(at EQUAL -1)
    message(FATAL_ERROR "${file} no longer has `${text}`; update the mutant ${name}")
  endif()
  string(REPLACE "${text}" "${replacement}" code "${code}")
  file(CONFIGURE OUTPUT mutant_${name}.cpp CONTENT "@code@" @ONLY)
  add_library(mutation_${name} OBJECT ${CMAKE_CURRENT_BINARY_DIR}/mutant_${name}.cpp)
  target_link_libraries(mutation_${name} PRIVATE fedquota_controller spdlog::spdlog)
  target_compile_options(mutation_${name} PRIVATE -w -O1)
  set_target_properties(mutation_${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF UNITY_BUILD OFF)
  fedquota_simulation_program(mutant_${name} $<TARGET_OBJECTS:mutation_${name}>)
  add_test(NAME Mutant.${name} COMMAND mutant_${name} --gtest_filter=Mutant.*)
  set_tests_properties(Mutant.${name} PROPERTIES LABELS simulation TIMEOUT 900 COST 150
    ENVIRONMENT "FEDQUOTA_MUTANT_BREAKS=${guarantee}")
endfunction()

fedquota_mutant(skips_holds service service/admissions.cpp
  "Apply(core_.ledger, evaluation, now)" "0" "over")
fedquota_mutant(lends_to_namesake consumer quota/consumer/consumer.cpp
  "std::none_of(entry.holds.begin(), entry.holds.end(), unsure)" "true" "over")
fedquota_mutant(trusts_not_found controller controller/watch/watch.cpp
  "absent_ ? quota::Served::kNo : AskDiscovery()" "quota::Served::kNo" "over")
fedquota_mutant(tolerates_forbidden controller controller/watch/watch.cpp
  "!Dispensable(options_.source)" "!Dispensable(options_.source) && error.code != kube::kForbidden" "over")
fedquota_mutant(keeps_earlier_term replication quota/replication/replication.cpp
  "std::exchange(superseded_, false)" "false" "namespace quiet is over")
fedquota_mutant(forgets_shared_allowance replication quota/replication/replication.cpp
  "carried_.Replace("
  "std::erase_if(predecessors_.allowances, [](const Allowance& one) { return one.ns.empty(); }); carried_.Replace("
  "over")
fedquota_mutant(lists_block_lease replication quota/replication/replication.cpp
  "using Wish = Election::Wish;"
  "if (carried_.Behind(\"lab-a\") || carried_.Behind(\"busy\")) return std::nullopt; using Wish = Election::Wish;"
  "no replica decides")
fedquota_mutant(removes_victims karmada quota/karmada/take_back.cpp
  "return TakeBack::kStop;" "return TakeBack::kRemove;" "was deleted")

fedquota_mutant(trusts_lever direct quota/direct/workloads.cpp
                "const Charge old_price = PriceOfDirect(before);"
                "const Charge old_price = PriceOfDirect(before != nullptr ? &after : nullptr);" "direct workloads are over")
fedquota_mutant(forgets_gap controller controller/hours/bookkeeper.cpp
  "Instant(by_server + skew_ - service_.timekeeping.Epoch())" "Now()" "the hours of")

# The soak shows with this program that its checker can fail too.
add_executable(fedquota_without_holds $<TARGET_OBJECTS:fedquota> $<TARGET_OBJECTS:mutation_skips_holds>)
target_link_libraries(fedquota_without_holds PRIVATE fedquota_cli allocator)
add_dependencies(e2e_soak fedquota_without_holds)
