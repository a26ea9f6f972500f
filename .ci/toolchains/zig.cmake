# Cross-compiles with Zig's Clang, which brings each target's headers and C++ library.
# The environment gives $ZIG, the program, and $ZIG_TARGET, such as aarch64-macos.11.0.
set(CMAKE_CXX_COMPILER "$ENV{ZIG}" c++ -target "$ENV{ZIG_TARGET}")
# Zig cannot optimise at link time for macOS, and needs minutes to prepare for it elsewhere.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
if("$ENV{ZIG_TARGET}" MATCHES macos)
  set(CMAKE_SYSTEM_NAME Darwin)
  set(CMAKE_USER_MAKE_RULES_OVERRIDE "${CMAKE_CURRENT_LIST_DIR}/zig-macos-rules.cmake")
endif()
