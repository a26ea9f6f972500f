# Cross-compiles for x86-64 Windows, with Debian's MinGW.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)
set(CMAKE_CXX_COMPILER x86_64-w64-mingw32-g++-posix)
# GCC does not align the stack for AVX on Windows, so it must not use aligned moves.
set(CMAKE_CXX_FLAGS_INIT "-DMS_WIN64= -Wa,-muse-unaligned-vector-move")
# Python does not look for MinGW's own libraries on the PATH.
set(CMAKE_MODULE_LINKER_FLAGS_INIT -static)
