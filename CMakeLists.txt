cmake_minimum_required(VERSION 3.18...4.0)
project(tensorpad LANGUAGES CXX)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module NumPy)
find_package(Threads REQUIRED)

if(NOT DEFINED CMAKE_INTERPROCEDURAL_OPTIMIZATION)
  include(CheckIPOSupported)
  check_ipo_supported(RESULT CMAKE_INTERPROCEDURAL_OPTIMIZATION)
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS native/*.cpp)
python_add_library(_native MODULE WITH_SOABI ${sources})
target_link_libraries(_native PRIVATE Python::NumPy Threads::Threads)
target_compile_features(_native PRIVATE cxx_std_17)
set_target_properties(_native PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
if(MSVC)
  # Without these, MSVC's C++17 rejects a lambda that uses a local constant without capturing it.
  target_compile_options(_native PRIVATE /permissive- /Zc:lambda)
  # Otherwise locking a std::mutex crashes if another package has loaded an older msvcp140.dll.
  target_compile_definitions(_native PRIVATE _DISABLE_CONSTEXPR_MUTEX_CONSTRUCTOR)
else()
  target_compile_options(_native PRIVATE -Wall)
endif()

install(TARGETS _native DESTINATION tensorpad)
