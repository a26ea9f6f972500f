// Reads Python arguments into a Job. None of these functions runs Python code.
//
// A "plain" argument is made of ints, NumPy integers, strings, tuples, lists and dicts. Anything
// else, such as a tensor or a symbolic size, is left to the parser in Python.
#pragma once

#include "api.hpp"

namespace tensorpad::python {

// The arguments of tp.pad that decide each axis's AxisMap. Null stands for the default.
struct Geometry {
  PyObject *pad_width, *mode, *axes, *interior, *crop_first;
};

// Sets the job's maps. The job must already have its input, from `set_input`. Returns false, with
// no exception, unless the arguments are plain and valid. Python then pads, or reports the error.
bool read_plain_geometry(const Geometry& geometry, Job& job);

// The same for tp.windows. Each of the `count` axes in `axes` gets the map of a window that starts
// at 0. `named_axes` receives their numbers, counted from the first axis after the batch axes.
bool read_plain_windows(PyObject* shape, PyObject* mode, PyObject* axes, int batch_rank, int count,
                        Job& job, int* named_axes);

// Sets the job's maps from a tuple of Python's AxisMaps. Returns false with an exception if they do
// not fit the job's input.
bool read_axis_maps(PyObject* maps, Job& job);

// Reads the name of a mode that the kernel does itself, so not "mean". Sets no exception.
bool read_mode(PyObject* object, Mode& mode);

// Reads an int or a NumPy integer that fits in 64 bits, but not a bool. Sets no exception.
bool read_plain_integer(PyObject* object, Index& value);

// Reads a limit on the threads of one call; 0 means no limit. Returns false with an exception
// unless the object is an integer of 0 or more.
bool read_max_threads(PyObject* object, int& max_threads);

inline bool is_plain_sequence(PyObject* object) {
  return PyTuple_Check(object) || PyList_CheckExact(object);
}

// The items of a tuple or an exact list; false for any other object. Read every list through this
// class. In free-threaded Python another thread may change a list and free its items at any time,
// so there it reads a copy. With a GIL it reads the list itself: run no Python code meanwhile.
class Sequence {
 public:
  explicit Sequence(PyObject* object) : object_(object) {
#ifdef Py_GIL_DISABLED
    if (!PyList_CheckExact(object)) return;
    copy_.reset(PyList_AsTuple(object));
    if (!copy_) PyErr_Clear();  // out of memory: the object then counts as no sequence
    object_ = copy_ ? copy_.get() : Py_None;
#endif
  }

  explicit operator bool() const { return is_plain_sequence(object_); }
  Py_ssize_t size() const { return Py_SIZE(object_); }
  PyObject** begin() const { return PySequence_Fast_ITEMS(object_); }
  PyObject** end() const { return begin() + size(); }
  PyObject* operator[](Py_ssize_t at) const { return begin()[at]; }

 private:
  PyObject* object_;
#ifdef Py_GIL_DISABLED
  Owned copy_;
#endif
};

}  // namespace tensorpad::python
