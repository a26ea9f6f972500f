// Cache keys for arguments, as bytes. A tuple of the arguments would not do as a key, because
// 1 == 1.0 == True and 0.0 == -0.0.
#include <cstring>

#include "arguments.hpp"

namespace tensorpad::python {
namespace {

class Fingerprint {
 public:
  bool add_dtype_and_rank(PyArrayObject* array) {
    const PyArray_Descr* dtype = PyArray_DESCR(array);
    return PyDataType_ISNUMBER(dtype) && add_value(char(dtype->type_num)) &&
           add_value(dtype->byteorder) && add_value(char(PyArray_NDIM(array)));
  }

  bool add_layout(PyArrayObject* array) {
    return add_dtype_and_rank(array) &&
           add_bytes(PyArray_DIMS(array), PyArray_NDIM(array) * sizeof(npy_intp));
  }

  bool add(PyObject* object, int depth = 0) {
    if (PyLong_CheckExact(object)) {
      Index value;
      if (!read_plain_integer(object, value)) return false;
      return value >= -128 && value < 128 ? add_value('b') && add_value(char(value))
                                          : add_value('i') && add_value(value);
    }
    if (PyTuple_CheckExact(object) || PyList_CheckExact(object)) {
      const Sequence items(object);
      if (!items || depth > 2 || !add_value(PyTuple_CheckExact(object) ? '(' : '[')) return false;
      for (PyObject* item : items) {
        if (!add(item, depth + 1)) return false;
      }
      return add_value(')');
    }
    if (PyUnicode_CheckExact(object)) {
      const int width = PyUnicode_KIND(object);
      return PyUnicode_IS_COMPACT(object) && add_value('s') && add_value(char(width)) &&
             add_text(PyUnicode_DATA(object), PyUnicode_GET_LENGTH(object) * width);
    }
    if (PyBytes_CheckExact(object)) {
      return add_value('y') && add_text(PyBytes_AS_STRING(object), PyBytes_GET_SIZE(object));
    }
    if (object == Py_None) return add_value('N');
    if (PyBool_Check(object)) return add_value(object == Py_True ? 'T' : 'F');
    if (PyFloat_CheckExact(object)) return add_value('f') && add_value(PyFloat_AS_DOUBLE(object));
    if (Py_IS_TYPE(object, &PyDatetimeArrType_Type) ||
        Py_IS_TYPE(object, &PyTimedeltaArrType_Type)) {
      const auto* time = reinterpret_cast<PyDatetimeScalarObject*>(object);  // same layout
      return add_value(Py_IS_TYPE(object, &PyDatetimeArrType_Type) ? 'M' : 'm') &&
             add_value(time->obval) && add_value(time->obmeta.base) && add_value(time->obmeta.num);
    }
    if (PyArray_CheckAnyScalarExact(object)) {
      const Owned boxed(PyArray_FromScalar(object, nullptr));
      if (!boxed) PyErr_Clear();
      return boxed && add_value('g') && add(boxed.get());
    }
    if (!PyArray_CheckExact(object)) return false;
    auto* array = reinterpret_cast<PyArrayObject*>(object);
    return PyArray_IS_C_CONTIGUOUS(array) && add_value('a') && add_layout(array) &&
           add_bytes(PyArray_DATA(array), PyArray_NBYTES(array));
  }

  PyObject* to_bytes() const { return PyBytes_FromStringAndSize(bytes_, length_); }

 private:
  bool add_bytes(const void* bytes, std::size_t length) {
    if (length > sizeof bytes_ - length_) return false;
    if (length) std::memcpy(bytes_ + length_, bytes, length);
    length_ += length;
    return true;
  }

  bool add_text(const void* bytes, Py_ssize_t length) {
    return length < 256 && add_value(char(length)) && add_bytes(bytes, length);
  }

  template <class Value>
  bool add_value(Value value) {
    return add_bytes(&value, sizeof value);
  }

  char bytes_[512];
  std::size_t length_ = 0;
};

template <bool (Fingerprint::*add_subject)(PyArrayObject*)>
PyObject* fingerprint(PyObject*, PyObject* const* args, Py_ssize_t count) {
  Fingerprint key;
  bool plain = count > 0 && PyArray_CheckExact(args[0]) &&
               (key.*add_subject)(reinterpret_cast<PyArrayObject*>(args[0]));
  for (Py_ssize_t at = 1; plain && at < count; ++at) plain = key.add(args[at]);
  return plain ? key.to_bytes() : Py_NewRef(Py_None);
}

// Whether each axis of `object`, an array of any library, is at least as long as in `least`.
bool is_at_least(PyObject* object, PyObject* least) {
  const Py_ssize_t rank = PyTuple_GET_SIZE(least);
  const auto suffices = [&](Py_ssize_t axis, Index length) {
    Index needed;
    return read_plain_integer(PyTuple_GET_ITEM(least, axis), needed) && length >= needed;
  };
  if (PyArray_CheckExact(object)) {  // `shape` would build a tuple
    auto* array = reinterpret_cast<PyArrayObject*>(object);
    bool enough = PyArray_NDIM(array) == rank;
    for (int a = 0; enough && a < rank; ++a) enough = suffices(a, PyArray_DIM(array, a));
    return enough;
  }
  const Owned shape(PyObject_GetAttrString(object, "shape"));
  bool enough = shape && PyTuple_Check(shape.get()) && PyTuple_GET_SIZE(shape.get()) == rank;
  for (Py_ssize_t a = 0; enough && a < rank; ++a) {
    Index length;
    enough = read_plain_integer(PyTuple_GET_ITEM(shape.get(), a), length) && suffices(a, length);
  }
  return enough;
}

PyObject* recall(PyObject*, PyObject* const* args, Py_ssize_t count) {
  if (!check_count(count, 3)) return nullptr;
  const Owned entry(PyObject_GetItem(args[0], args[1]));
  const bool found = entry && PyTuple_Check(entry.get()) && PyTuple_GET_SIZE(entry.get()) == 2 &&
                     PyTuple_Check(PyTuple_GET_ITEM(entry.get(), 0)) &&
                     is_at_least(args[2], PyTuple_GET_ITEM(entry.get(), 0));
  return found ? Py_NewRef(PyTuple_GET_ITEM(entry.get(), 1)) : decline();
}

}  // namespace

PyMethodDef fingerprint_methods[] = {
    method("fingerprint", fingerprint<&Fingerprint::add_layout>),
    method("fingerprint_of_any_shape", fingerprint<&Fingerprint::add_dtype_and_rank>),
    method("recall", recall),
    {}};

}  // namespace tensorpad::python
