// Python arguments read into a job. None of this runs Python code.
#pragma once

#include "api.hpp"

namespace tensorpad::python {

// The arguments of tp.pad that decide the maps. Null stands for the default.
struct Geometry {
  PyObject *pad_width, *mode, *axes, *interior, *crop_first;
};

// Sets the maps of a job that has its rank and the identity maps of its input. False, with no
// exception, unless the arguments are plain and right: Python then does the work or names the
// fault.
bool read_plain_geometry(const Geometry& geometry, Job& job);

// The same for tp.windows: each of the `count` named axes gets the map of a window at 0, and is
// listed in `named_axes`. They lie after the first `batch_rank` axes.
bool read_plain_windows(PyObject* shape, PyObject* mode, PyObject* axes, int batch_rank, int count,
                        Job& job, int* named_axes);

// The maps from a tuple of AxisMaps. False with an exception if they do not suit the input.
bool read_axis_maps(PyObject* maps, Job& job);

// The name of a mode that moves bytes. Sets no exception.
bool read_mode(PyObject* object, Mode& mode);

// An int or a NumPy integer that fits; not a bool. Sets no exception.
bool read_plain_integer(PyObject* object, Index& value);

// A limit on the threads of one call, where 0 is none. False with an exception for anything else.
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
