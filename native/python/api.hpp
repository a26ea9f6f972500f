// CPython's and NumPy's C APIs, and what every entry point shares.
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL tensorpad_numpy_api
#ifndef TENSORPAD_IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>
#include <numpy/arrayscalars.h>

#include <atomic>
#include <memory>

#include "../pad.hpp"

namespace tensorpad::python {

struct Release {
  void operator()(PyObject* object) const { Py_DECREF(object); }
};
using Owned = std::unique_ptr<PyObject, Release>;

// Returns the object that `make`, a lambda, made on its first success. The object is never freed.
// A `static` with an initialiser would not do: it blocks other threads while `make` runs, and
// `make` may in turn wait for them, for the GIL or for a garbage collection. Here two threads that
// arrive together each make an object, and both objects stay valid.
template <class Make>
PyObject* made_once(Make make) {
  static std::atomic<PyObject*> kept{nullptr};
  PyObject* object = kept.load(std::memory_order_acquire);
  if (!object && (object = make())) kept.store(object, std::memory_order_release);
  return object;
}

// The interned string for a C string, made once. Null with an exception if there is no memory.
template <const char* kText>
PyObject* interned() {
  return made_once([] { return PyUnicode_InternFromString(kText); });
}

// A new reference to an attribute of a module that is already imported, or to None if either is
// missing. Sets no exception.
inline PyObject* attribute_or_none(const char* module_name, const char* name) {
  const Owned module(PyMapping_GetItemString(PyImport_GetModuleDict(), module_name));
  PyObject* attribute = module ? PyObject_GetAttrString(module.get(), name) : nullptr;
  PyErr_Clear();
  return attribute ? attribute : Py_NewRef(Py_None);
}

using FastCall = PyObject* (*)(PyObject* module, PyObject* const* args, Py_ssize_t count);

// _native.pyi documents the methods.
inline PyMethodDef method(const char* name, FastCall function) {
  return {name, reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(function)),
          METH_FASTCALL, nullptr};
}

// Each table ends in an empty entry.
extern PyMethodDef array_methods[], batch_methods[], fingerprint_methods[], pack_methods[],
    setting_methods[], tensor_methods[], window_methods[];

inline PyObject* fail(PyObject* type, const char* message) {
  PyErr_SetString(type, message);
  return nullptr;
}

// Returns None, which tells the Python caller to take its general path. An ordinary exception is
// dropped, because that path reports the problem in better words. KeyboardInterrupt is kept.
inline PyObject* decline() {
  if (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_Exception)) return nullptr;
  PyErr_Clear();
  Py_RETURN_NONE;
}

inline Owned descriptor(int numpy_number) {
  return Owned(reinterpret_cast<PyObject*>(PyArray_DescrFromType(numpy_number)));
}

inline PyArray_Descr* as_dtype(const Owned& object) {
  return reinterpret_cast<PyArray_Descr*>(object.get());
}

inline bool check_count(Py_ssize_t count, Py_ssize_t expected) {
  if (count != expected) {
    PyErr_Format(PyExc_TypeError, "expected %zd arguments, got %zd", expected, count);
  }
  return count == expected;
}

// Runs `work` without the GIL, unless it moves so few bytes that taking the GIL back costs more.
template <class Work>
void without_gil(Index bytes, Work work) {
  PyThreadState* state = bytes >= tuning::kMinUnlockedBytes ? PyEval_SaveThread() : nullptr;
  work();
  if (state) PyEval_RestoreThread(state);
}

}  // namespace tensorpad::python
