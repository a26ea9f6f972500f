// The entry points for windows. All but try_windows get arguments that Python has already checked,
// so they check only what memory safety needs.
#include "../windows.hpp"

#include <bitset>

#include "arguments.hpp"
#include "ndarray.hpp"

namespace tensorpad::python {
namespace {

bool read_starts(PyObject* object, Windows& windows) {
  PyArrayObject* starts = as_byte_array(object);
  if (!starts || !PyArray_ISCARRAY_RO(starts) || !PyArray_ISSIGNED(starts) ||
      PyArray_ITEMSIZE(starts) != sizeof(Index) || !PyArray_NDIM(starts)) {
    return false;
  }
  windows.counting_rank = PyArray_NDIM(starts) - 1;
  for (int a = 0; a < windows.counting_rank; ++a) windows.counting[a] = {PyArray_DIM(starts, a)};
  windows.columns = int(std::min<npy_intp>(PyArray_DIM(starts, windows.counting_rank), INT_MAX));
  windows.starts = static_cast<const Index*>(PyArray_DATA(starts));
  return true;
}

// Whether every start lies within kMaxExtent of 0.
bool are_near(PyObject* starts) {
  auto* array = reinterpret_cast<PyArrayObject*>(starts);
  const auto* values = static_cast<const std::uint64_t*>(PyArray_DATA(array));
  std::uint64_t beyond = 0;  // without a branch, so that it vectorises
  for (npy_intp at = 0, end = PyArray_SIZE(array); at < end; ++at) {
    beyond |= (values[at] + kMaxExtent) | (kMaxExtent - values[at]);
  }
  return !(beyond >> 63);
}

// Turns a job on the whole of `array` into the job for one window: drops the first `batch_rank`
// axes, and sets the output to `cut`, the array that holds all windows.
bool read_shapes(PyArrayObject* array, PyArrayObject* cut, int batch_rank, Windows& windows) {
  Job& job = windows.job;
  job.rank -= batch_rank;
  if (batch_rank > windows.counting_rank || PyArray_NDIM(cut) != windows.counting_rank + job.rank ||
      PyArray_ITEMSIZE(cut) != job.element) {
    return false;
  }
  for (int a = 0; a < windows.counting_rank; ++a) {
    CountingAxis& axis = windows.counting[a];
    if (PyArray_DIM(cut, a) != axis.length) return false;
    if (a < batch_rank && PyArray_DIM(array, a) != axis.length) return false;
    axis.in_stride = a < batch_rank ? PyArray_STRIDE(array, a) : 0;
    axis.out_stride = PyArray_STRIDE(cut, a);
  }
  job.out = static_cast<Byte*>(PyArray_DATA(cut));
  for (int a = 0; a < job.rank; ++a) {
    Axis& axis = job.axes[a] = job.axes[batch_rank + a];
    axis.map.after = PyArray_DIM(cut, windows.counting_rank + a) - axis.map.size;
    axis.out_stride = PyArray_STRIDE(cut, windows.counting_rank + a);
  }
  return true;
}

bool read_columns(PyObject* axes, PyObject* modes, int batch_rank, Windows& windows) {
  if (!PyTuple_Check(axes) || PyTuple_GET_SIZE(axes) != windows.columns || !PyTuple_Check(modes) ||
      PyTuple_GET_SIZE(modes) != windows.columns) {
    return false;
  }
  Job& job = windows.job;
  std::bitset<kMaxRank> named;
  for (int c = 0; c < windows.columns; ++c) {
    Index a;
    if (!read_plain_integer(PyTuple_GET_ITEM(axes, c), a) || a < batch_rank) return false;
    if ((a -= batch_rank) >= job.rank || named[a]) return false;
    named[windows.axes[c] = int(a)] = true;
    AxisMap& map = job.axes[a].map;
    if (!read_mode(PyTuple_GET_ITEM(modes, c), map.mode) || !map.is_valid_for(map.size) ||
        map.length() > kMaxExtent) {
      return false;
    }
  }
  for (int a = 0; a < job.rank; ++a) {
    if (!named[a] && job.axes[a].map.after) return false;
  }
  return true;
}

// Reads (array, its windows, starts, axes, modes, batch_rank).
bool read_windows(PyObject* const* args, Windows& windows) {
  PyArrayObject *array = as_byte_array(args[0]), *cut = as_byte_array(args[1]);
  Index batch_rank;
  if (array) set_input(windows.job, array);
  return array && cut && read_plain_integer(args[5], batch_rank) && batch_rank >= 0 &&
         batch_rank <= PyArray_NDIM(array) && read_starts(args[2], windows) &&
         read_shapes(array, cut, int(batch_rank), windows) &&
         read_columns(args[3], args[4], int(batch_rank), windows);
}

// The fill is C-contiguous and broadcasts to the array, with length 1 on the windows' axes.
bool read_fill(PyObject* object, PyArrayObject* array, Windows& windows) {
  PyArrayObject* fill = as_byte_array(object);
  Job& job = windows.job;
  if (!fill || !PyArray_IS_C_CONTIGUOUS(fill) || PyArray_ITEMSIZE(fill) != job.element)
    return false;
  const int rank = PyArray_NDIM(array), lead = rank - PyArray_NDIM(fill), batch = rank - job.rank;
  if (lead < 0) return false;
  for (int a = lead; a < rank; ++a) {
    if (PyArray_DIM(fill, a - lead) == 1) continue;
    if (PyArray_DIM(fill, a - lead) != PyArray_DIM(array, a) ||
        std::count(windows.axes, windows.axes + windows.columns, a - batch)) {
      return false;
    }
    (a < batch ? windows.counting[a].fill_stride : job.axes[a - batch].fill_stride) =
        PyArray_STRIDE(fill, a - lead);
  }
  for (int c = 0; c < windows.columns; ++c) {
    Axis& axis = job.axes[windows.axes[c]];
    axis.fill[0] = axis.fill[1] = static_cast<const Byte*>(PyArray_DATA(fill));
  }
  return true;
}

// Takes (array, starts, shape, mode, axes, batched, fill), as tp.windows does.
PyObject* try_windows(PyObject*, PyObject* const* args, Py_ssize_t count) {
  if (!check_count(count, 7)) return nullptr;
  PyArrayObject* array = as_plain_array(args[0]);
  Windows windows;
  Job& job = windows.job;
  if (!array || !as_plain_array(args[1]) || !read_starts(args[1], windows) || !are_near(args[1]) ||
      !PyBool_Check(args[5])) {
    Py_RETURN_NONE;
  }
  set_input(job, array);
  const int batch_rank = args[5] == Py_True, rank = windows.counting_rank + job.rank - batch_rank;
  alignas(16) Byte packed[kMaxPlainFillBytes];
  if (!read_plain_windows(args[2], args[3], args[4], batch_rank, windows.columns, job,
                          windows.axes) ||
      rank > kMaxRank ||
      (batch_rank &&
       (!windows.counting_rank || windows.counting[0].length != job.axes[0].map.size)) ||
      !set_plain_fill(args[6], PyArray_DESCR(array), false, packed, job)) {
    Py_RETURN_NONE;
  }
  // A fill such as a colour varies along the last axis, so the windows must not cut that axis.
  const int last = job.rank - 1;
  if (job.axes[last].fill_stride &&
      std::count(windows.axes, windows.axes + windows.columns, last - batch_rank)) {
    Py_RETURN_NONE;
  }
  npy_intp shape[kMaxRank], *length = shape;
  for (int a = 0; a < windows.counting_rank; ++a) *length++ = windows.counting[a].length;
  for (int a = batch_rank; a < job.rank; ++a) *length++ = job.axes[a].map.length();
  PyObject* cut = new_array(PyArray_DESCR(array), rank, shape, nullptr);
  if (!cut) return decline_if_overflowed();
  read_shapes(array, as_array(cut), batch_rank, windows);
  without_gil(PyArray_NBYTES(as_array(cut)), [&] { cut_windows(windows); });
  return cut;
}

PyObject* windows_into(PyObject*, PyObject* const* args, Py_ssize_t count) {
  int max_threads;
  if (!check_count(count, 8) || !read_max_threads(args[7], max_threads)) return nullptr;
  Windows windows;
  if (!read_windows(args, windows) || !PyArray_ISWRITEABLE(as_array(args[1])) ||
      !read_fill(args[6], as_array(args[0]), windows)) {
    return fail(PyExc_ValueError, "the arguments do not describe windows");
  }
  without_gil(PyArray_NBYTES(as_array(args[1])), [&] { cut_windows(windows, max_threads); });
  return Py_NewRef(args[1]);
}

PyObject* add_windows(PyObject*, PyObject* const* args, Py_ssize_t count) {
  int max_threads;
  if (!check_count(count, 7) || !read_max_threads(args[6], max_threads)) return nullptr;
  Windows windows;
  if (!read_windows(args, windows)) {
    return fail(PyExc_ValueError, "the arguments do not describe windows");
  }
  PyArrayObject *sums = as_array(args[0]), *terms = as_array(args[1]);
  const int type = PyArray_TYPE(sums);
  if ((type != NPY_FLOAT32 && type != NPY_FLOAT64) || PyArray_TYPE(terms) != type ||
      !PyArray_ISBEHAVED(sums) || !PyArray_ISBEHAVED_RO(terms)) {
    return fail(PyExc_TypeError, "sums and terms must both be float32 or float64");
  }
  without_gil(PyArray_NBYTES(terms), [&] { tensorpad::add_windows(windows, max_threads); });
  return Py_NewRef(args[0]);
}

PyObject* starts_fit(PyObject*, PyObject* const* args, Py_ssize_t count) {
  if (!check_count(count, 1)) return nullptr;
  Windows windows;
  return PyBool_FromLong(read_starts(args[0], windows) && are_near(args[0]));
}

}  // namespace

PyMethodDef window_methods[] = {method("try_windows", try_windows),
                                method("windows_into", windows_into),
                                method("add_windows", add_windows),
                                method("starts_fit", starts_fit),
                                {}};

}  // namespace tensorpad::python
