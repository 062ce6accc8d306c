find_package(benchmark REQUIRED)

add_executable(stages journal.cpp stages.cpp)
target_link_libraries(stages PRIVATE triage benchmark::benchmark_main)

add_executable(mutants mutants/mutation.cpp mutants/main.cpp)
target_link_libraries(mutants PRIVATE kernel_hosted)

add_executable(throughput throughput/guest.cpp throughput/sample.cpp throughput/main.cpp)
target_link_libraries(throughput PRIVATE triage_reproduce generators)

add_executable(verified verified.cpp)
target_link_libraries(verified PRIVATE oracle_compare generators)

add_executable(attachments attachments.cpp)
target_link_libraries(attachments PRIVATE oracle_compare generators)
