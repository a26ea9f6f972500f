# Zig's linker crashes on -bundle, which CMake chooses after it has read the toolchain file.
set(CMAKE_SHARED_MODULE_CREATE_CXX_FLAGS -shared)
