// The entry points that pad one NumPy array.
#include "arguments.hpp"
#include "ndarray.hpp"

namespace tensorpad::python {
namespace {

PyObject* run(const Job& job, PyObject* result, int max_threads = 0) {
  without_gil(job.out_bytes(), [&] { pad(job, max_threads); });
  return result;
}

PyObject* run_into_new_array(Job& job, PyArrayObject* array, const int* order) {
  npy_intp shape[kMaxRank];
  for (int a = 0; a < job.rank; ++a) {
    if (job.axes[a].map.length() > NPY_MAX_INTP) Py_RETURN_NONE;
    shape[a] = npy_intp(job.axes[a].map.length());
  }
  PyObject* result = new_array(PyArray_DESCR(array), job.rank, shape, order);
  if (!result) return decline_if_overflowed();
  set_output(job, reinterpret_cast<PyArrayObject*>(result));
  return run(job, result);
}

bool is_text(PyObject* object, const char* text) {
  return PyUnicode_CheckExact(object) && PyUnicode_CompareWithASCIIString(object, text) == 0;
}

// A quick test that two arrays share no memory: both are contiguous, and their ranges do not meet.
bool are_plainly_apart(PyArrayObject* a, PyArrayObject* b) {
  if (!PyArray_ISONESEGMENT(a) || !PyArray_ISONESEGMENT(b)) return false;
  const auto start = [](PyArrayObject* x) { return std::uintptr_t(PyArray_DATA(x)); };
  return start(a) + PyArray_NBYTES(a) <= start(b) || start(b) + PyArray_NBYTES(b) <= start(a);
}

// Returns x if `keywords` is exactly {"constant_values": x} and x is no sequence, otherwise null.
PyObject* sole_constant_value(PyObject* keywords) {
  PyObject *name, *value;
  Py_ssize_t at = 0;
  if (PyDict_GET_SIZE(keywords) != 1 || !PyDict_Next(keywords, &at, &name, &value)) return nullptr;
  return is_text(name, "constant_values") && !is_plain_sequence(value) ? value : nullptr;
}

PyObject* try_pad(PyObject*, PyObject* const* args, Py_ssize_t count) {
  if (count != 9 && !check_count(count, 8)) return nullptr;
  PyObject *mode = args[2], *fill = args[4], *out = args[7];
  if (count == 9 && (!PyDict_CheckExact(args[8]) || PyDict_GET_SIZE(args[8]))) {
    if (!PyDict_CheckExact(args[8]) || fill != Py_None || !is_text(mode, "constant"))
      Py_RETURN_NONE;
    if (!(fill = sole_constant_value(args[8]))) Py_RETURN_NONE;
  }
  PyArrayObject* array = as_plain_array(args[0]);
  if (!array) Py_RETURN_NONE;
  Job job;
  alignas(16) Byte packed[kMaxPlainFillBytes];
  set_input(job, array);
  if (!read_plain_geometry({args[1], mode, args[3], args[5], args[6]}, job) ||
      !set_plain_fill(fill, PyArray_DESCR(array), out != Py_None, packed, job)) {
    Py_RETURN_NONE;
  }
  if (out == Py_None) {
    int order[kMaxRank];
    find_memory_order(array, order);
    return run_into_new_array(job, array, order);
  }
  PyArrayObject* target = as_plain_array(out);
  if (!target || PyArray_DESCR(target) != PyArray_DESCR(array) || !set_output(job, target) ||
      !are_plainly_apart(array, target)) {
    Py_RETURN_NONE;
  }
  return run(job, Py_NewRef(out));
}

// NumPy refuses widths that do not make an array of signed integers.
bool numpy_takes_widths(PyObject* widths, int depth = 0) {
  if (PyArray_CheckExact(widths)) return PyArray_ISSIGNED(reinterpret_cast<PyArrayObject*>(widths));
  const Sequence items(widths);
  if (!items) return PyLong_CheckExact(widths) || PyArray_IsScalar(widths, SignedInteger);
  if (depth == 2) return false;
  const auto length = [](PyObject* object) {
    const Sequence inner(object);
    return inner ? inner.size() : 0;
  };
  return std::all_of(items.begin(), items.end(), [&](PyObject* item) {
    return length(item) == length(items[0]) && numpy_takes_widths(item, depth + 1);
  });
}

PyObject* try_pad_like_numpy(PyObject*, PyObject* const* args, Py_ssize_t count) {
  if (!check_count(count, 4)) return nullptr;
  PyObject *pad_width = args[1], *mode = args[2], *fill = args[3];
  PyArrayObject* array = as_plain_array(args[0]);
  if (!array || !PyArray_SIZE(array) || !PyUnicode_CheckExact(mode)) {
    Py_RETURN_NONE;
  }
  const bool constant = is_text(mode, "constant");
  if (constant ? !PyArray_ISNUMBER(array) || is_plain_sequence(fill) : fill != Py_None) {
    Py_RETURN_NONE;
  }
  Job job;
  alignas(16) Byte packed[kMaxPlainFillBytes];
  set_input(job, array);
  if (!numpy_takes_widths(pad_width) || !read_plain_geometry({pad_width, mode}, job) ||
      !set_plain_fill(fill, PyArray_DESCR(array), true, packed, job)) {
    Py_RETURN_NONE;
  }
  int order[kMaxRank];
  for (int a = 0; a < job.rank; ++a) {
    if (job.axes[a].map.before < 0 || job.axes[a].map.after < 0) Py_RETURN_NONE;
    order[a] = PyArray_ISFORTRAN(array) ? job.rank - 1 - a : a;
  }
  return run_into_new_array(job, array, order);
}

// Whether two elements of the input may share memory, as in a broadcast array: some axis has a
// stride smaller than the extent of the axes inside it. Slicing never makes such an array.
bool may_overlap_itself(const Job& job) {
  for (int a = 0; a < job.rank; ++a) {
    const Index step = std::abs(job.axes[a].in_stride);
    Index span = job.element;
    for (int b = 0; b < job.rank; ++b) {
      const Index inner = std::abs(job.axes[b].in_stride);
      if (b != a && inner <= step) span += inner * (job.axes[b].map.size - 1);
    }
    if (job.axes[a].map.size > 1 && step < span) return true;
  }
  return false;
}

PyObject* try_fill_border(PyObject*, PyObject* const* args, Py_ssize_t count) {
  if (!check_count(count, 5)) return nullptr;
  PyArrayObject* array = as_plain_array(args[0]);
  if (!array || !PyArray_ISWRITEABLE(array) || !PyArray_SIZE(array)) Py_RETURN_NONE;
  Job job;
  alignas(16) Byte packed[kMaxPlainFillBytes];
  set_input(job, array);
  if (may_overlap_itself(job) || !read_plain_geometry({args[1], args[2], args[3]}, job)) {
    Py_RETURN_NONE;
  }
  job.out = static_cast<Byte*>(PyArray_DATA(array));
  for (int a = 0; a < job.rank; ++a) {
    Axis& axis = job.axes[a];
    axis.map.size -= axis.map.before + axis.map.after;
    if (axis.map.before < 0 || axis.map.after < 0 || axis.map.size < 1) Py_RETURN_NONE;
    axis.out_stride = axis.in_stride;
    job.in += axis.map.before * axis.in_stride;
  }
  if (!set_plain_fill(args[4], PyArray_DESCR(array), true, packed, job)) Py_RETURN_NONE;
  return run(job, Py_NewRef(args[0]));
}

// Each fill is None or a C-contiguous array, and all have one shape that broadcasts to the input's.
bool set_fills(PyObject* fills, PyArrayObject* array, Job& job) {
  if (!PyTuple_CheckExact(fills) || PyTuple_GET_SIZE(fills) != 2 * job.rank) return false;
  PyArrayObject* first = nullptr;
  for (int at = 0; at < 2 * job.rank; ++at) {
    if (PyTuple_GET_ITEM(fills, at) == Py_None) continue;
    PyArrayObject* fill = as_byte_array(PyTuple_GET_ITEM(fills, at));
    if (!fill || !PyArray_IS_C_CONTIGUOUS(fill) || PyArray_ITEMSIZE(fill) != job.element)
      return false;
    if (!first) first = fill;
    if (!PyArray_SAMESHAPE(fill, first)) return false;
    job.axes[at / 2].fill[at % 2] = static_cast<const Byte*>(PyArray_DATA(fill));
  }
  if (!first) return true;
  const int lead = job.rank - PyArray_NDIM(first);
  if (lead < 0) return false;
  for (int a = lead; a < job.rank; ++a) {
    const npy_intp length = PyArray_DIM(first, a - lead);
    if (length == 1) continue;
    if (length != PyArray_DIM(array, a) || !job.axes[a].map.is_identity()) return false;
    job.axes[a].fill_stride = PyArray_STRIDE(first, a - lead);
  }
  return true;
}

PyObject* pad_into(PyObject*, PyObject* const* args, Py_ssize_t count) {
  int max_threads = 0;
  if (count == 5 ? !read_max_threads(args[4], max_threads) : !check_count(count, 4)) return nullptr;
  PyArrayObject *array = as_byte_array(args[0]), *out = as_byte_array(args[1]);
  if (!array || !out)
    return fail(PyExc_TypeError, "array and out must be ndarrays without objects");
  Job job;
  set_input(job, array);
  if (!read_axis_maps(args[2], job)) return nullptr;
  if (!set_output(job, out)) return fail(PyExc_ValueError, "out does not suit the result");
  if (!set_fills(args[3], array, job)) return fail(PyExc_ValueError, "fills do not suit the array");
  return run(job, Py_NewRef(args[1]), max_threads);
}

PyObject* empty_like(PyObject*, PyObject* const* args, Py_ssize_t count) {
  if (!check_count(count, 2)) return nullptr;
  PyArrayObject* array = as_byte_array(args[0]);
  const Sequence lengths(args[1]);
  if (!array || !lengths || lengths.size() != PyArray_NDIM(array)) {
    return fail(PyExc_TypeError, "expected an ndarray without objects, and a shape of its rank");
  }
  npy_intp shape[kMaxRank];
  int order[kMaxRank];
  for (int a = 0; a < PyArray_NDIM(array); ++a) {
    Index length;
    if (!read_plain_integer(lengths[a], length) || length < 0 || length > NPY_MAX_INTP) {
      return fail(PyExc_ValueError, "a shape must hold lengths");
    }
    shape[a] = npy_intp(length);
  }
  find_memory_order(array, order);
  return new_array(PyArray_DESCR(array), PyArray_NDIM(array), shape, order);
}

}  // namespace

PyMethodDef array_methods[] = {method("try_pad", try_pad),
                               method("try_pad_like_numpy", try_pad_like_numpy),
                               method("try_fill_border", try_fill_border),
                               method("pad_into", pad_into),
                               method("empty_like", empty_like),
                               {}};

}  // namespace tensorpad::python
