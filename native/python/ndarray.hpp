// NumPy arrays as the input and output of a Job.
#pragma once

#include "api.hpp"

namespace tensorpad::python {

inline PyArrayObject* as_array(PyObject* object) {
  return reinterpret_cast<PyArrayObject*>(object);
}

// Whether NumPy asks for huge pages, which NUMPY_MADVISE_HUGEPAGE=0 switches off.
bool wants_huge_pages();

// `object` if it is an ndarray whose elements can be copied as bytes, unlike Python objects or
// StringDType; otherwise null.
PyArrayObject* as_byte_array(PyObject* object);
// The same, but null also for a subclass, and for elements of 0 bytes or over kMaxPlainFillBytes.
PyArrayObject* as_plain_array(PyObject* object);

// Sets `array` as the job's input, with no padding and no fill yet.
void set_input(Job& job, PyArrayObject* array);
// Points the job at `out`. False if that is read-only, or has another shape or element size.
bool set_output(Job& job, PyArrayObject* out);

// An uninitialised array that owns its data, from the buffer pool if it is large. `order` lists
// the axes from the outermost in memory; null is C order. Null with an exception on failure.
PyObject* new_array(PyArray_Descr* dtype, int rank, const npy_intp* shape, const int* order);
// Call this when new_array has failed. After an overflow it returns None, so that Python reports
// the error in its own words. Any other exception is passed on.
inline PyObject* decline_if_overflowed() {
  if (!PyErr_ExceptionMatches(PyExc_OverflowError)) return nullptr;
  PyErr_Clear();
  Py_RETURN_NONE;
}
// The order of `array`'s axes in memory, for new_array.
void find_memory_order(PyArrayObject* array, int* order);

// Converts a plain scalar as tp.pad does, into `dtype->elsize` zeroed bytes. False, with no
// exception, for any other object, and for a value that needs a warning or an error.
bool pack_plain_fill(PyObject* fill, PyArray_Descr* dtype, Byte* packed);

constexpr Index kMaxPlainFillBytes = 256;  // the room that `packed` needs below

// Gives the job its fill: None, a plain scalar, or one for each index of the last axis (a colour).
// False, with no exception, for any other. `keep_empty` leaves the borders of empty mode unwritten.
bool set_plain_fill(PyObject* fill, PyArray_Descr* dtype, bool keep_empty, Byte* packed, Job& job);

}  // namespace tensorpad::python
