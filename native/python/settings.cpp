// The entry points that read and change the thread limit, the pool's limit and the instruction set.
#include "../buffer_pool.hpp"
#include "../kernels.hpp"
#include "../thread_pool.hpp"
#include "arguments.hpp"

namespace tensorpad::python {
namespace {

bool read_count(PyObject* object, Index& value) {
  if (read_plain_integer(object, value) && value >= 0) return true;
  return fail(PyExc_ValueError, "expected a count");
}

PyObject* set_threads(PyObject*, PyObject* const* args, Py_ssize_t count) {
  Index threads, cap = 0;
  if (count == 2 ? !read_count(args[1], cap) : !check_count(count, 1)) return nullptr;
  if (!read_count(args[0], threads)) return nullptr;
  set_thread_limit(int(std::min<Index>(threads, kMaxThreads)),
                   int(std::min<Index>(cap, kMaxThreads)));
  Py_RETURN_NONE;
}

PyObject* set_pool_bytes(PyObject*, PyObject* const* args, Py_ssize_t count) {
  Index bytes;
  if (!check_count(count, 1) || !read_count(args[0], bytes)) return nullptr;
  set_pool_limit(std::size_t(std::min<Index>(bytes, PY_SSIZE_T_MAX)));
  Py_RETURN_NONE;
}

PyObject* select_isa(PyObject*, PyObject* const* args, Py_ssize_t count) {
  if (!check_count(count, 1)) return nullptr;
  const char* name = PyUnicode_AsUTF8(args[0]);
  return name ? PyBool_FromLong(select_kernels(name)) : nullptr;
}

PyObject* settings(PyObject*, PyObject* const*, Py_ssize_t) {
  const Owned supported(PyList_New(0));
  if (!supported) return nullptr;
  for (int rank = 0; const Kernels* kernels = supported_kernels(rank); ++rank) {
    const Owned name(PyUnicode_FromString(kernels->name));
    if (!name || PyList_Append(supported.get(), name.get()) < 0) return nullptr;
  }
  return Py_BuildValue("{s:s,s:O,s:i,s:n,s:n}", "isa", active_kernels().name, "supported_isas",
                       supported.get(), "threads", thread_limit(), "pool_limit",
                       Py_ssize_t(pool_limit()), "pool_bytes", Py_ssize_t(pooled_bytes()));
}

}  // namespace

PyMethodDef setting_methods[] = {method("set_threads", set_threads),
                                 method("set_pool_bytes", set_pool_bytes),
                                 method("select_isa", select_isa),
                                 method("settings", settings),
                                 {}};

}  // namespace tensorpad::python
