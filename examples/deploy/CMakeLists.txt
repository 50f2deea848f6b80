# cmake -S examples/deploy -B out -DBUNDLE=/path/to/resnet18 && cmake --build out
cmake_minimum_required(VERSION 3.20)
project(deploy LANGUAGES C CXX)

set(BUNDLE "" CACHE PATH "A folder that Executable.save wrote")
add_subdirectory("${BUNDLE}/runtime" runtime)

add_executable(classify classify.c)
target_link_libraries(classify PRIVATE Linstock::Runtime)

add_executable(generate generate.c)
target_link_libraries(generate PRIVATE Linstock::Runtime)
