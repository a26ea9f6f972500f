// The extension module, tensorpad._native.
#define TENSORPAD_IMPORTS_NUMPY
#include "api.hpp"

// threadpoolctl looks for this symbol, to tell this module from others that are named _native.
extern "C" Py_EXPORTED_SYMBOL void tensorpad_thread_pool() {}

PyMODINIT_FUNC PyInit__native() {
  using namespace tensorpad::python;
  static PyModuleDef definition{PyModuleDef_HEAD_INIT, "tensorpad._native", nullptr, -1};
  if (PyArray_ImportNumPyAPI() < 0) return nullptr;
  Owned module(PyModule_Create(&definition));
  if (!module) return nullptr;
#ifdef Py_GIL_DISABLED
  if (PyUnstable_Module_SetGIL(module.get(), Py_MOD_GIL_NOT_USED) < 0) return nullptr;
#endif
  for (PyMethodDef* methods : {array_methods, batch_methods, fingerprint_methods, pack_methods,
                               setting_methods, tensor_methods, window_methods}) {
    if (PyModule_AddFunctions(module.get(), methods) < 0) return nullptr;
  }
  return module.release();
}
