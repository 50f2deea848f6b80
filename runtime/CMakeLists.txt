find_package(Threads REQUIRED)

add_library(LinstockRuntime STATIC Call.cpp Executable.cpp Limits.cpp Memory.cpp Team.cpp Workers.cpp)
target_compile_options(LinstockRuntime PRIVATE -O2 -ffp-contract=fast)
target_link_libraries(LinstockRuntime PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
