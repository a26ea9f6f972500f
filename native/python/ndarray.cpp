#include "ndarray.hpp"

#include <atomic>
#include <cmath>
#include <cstdlib>
#include <cstring>

#include "../buffer_pool.hpp"
#include "arguments.hpp"

namespace tensorpad::python {
namespace {

// A copy of NumPy's setting. The allocator cannot ask for it, since it may run without the GIL.
std::atomic<bool> huge_pages{false};

void* pool_malloc(void*, std::size_t bytes) { return acquire_buffer(bytes, huge_pages); }

void* pool_calloc(void*, std::size_t count, std::size_t size) {
  void* buffer = size && count > SIZE_MAX / size ? nullptr : pool_malloc(nullptr, count * size);
  return buffer ? std::memset(buffer, 0, count * size) : nullptr;
}

void* pool_realloc(void*, void* old, std::size_t bytes) {
  void* buffer = pool_malloc(nullptr, bytes);
  if (buffer && old) {
    std::memcpy(buffer, old, std::min(bytes, buffer_capacity(old)));
    release_buffer(old);
  }
  return buffer;
}

void pool_free(void*, void* buffer, std::size_t) { release_buffer(buffer); }

PyDataMem_Handler pool_handler{
    "tensorpad", 1, {nullptr, pool_malloc, pool_calloc, pool_realloc, pool_free}};

// Makes the pool NumPy's allocator, for this thread and scope only, unless the user has set one.
class PoolScope {
 public:
  PoolScope() {
    PyObject* capsule =
        made_once([] { return PyCapsule_New(&pool_handler, "mem_handler", nullptr); });
    if (capsule && Owned(PyDataMem_GetHandler()).get() == PyDataMem_DefaultHandler) {
      huge_pages = wants_huge_pages();
      previous_.reset(PyDataMem_SetHandler(capsule));
    }
    PyErr_Clear();  // after a failure, NumPy's own allocator is used
  }

  ~PoolScope() {
    if (!previous_) return;
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    Py_XDECREF(PyDataMem_SetHandler(previous_.get()));
    PyErr_Restore(type, value, traceback);
  }

 private:
  Owned previous_;
};

bool integer_fits(Index value, PyArray_Descr* dtype) {
  const int bits = 8 * int(PyDataType_ELSIZE(dtype));
  if (PyDataType_ISBOOL(dtype)) return value == 0 || value == 1;
  if (PyDataType_ISUNSIGNED(dtype)) return value >= 0 && (bits >= 64 || value >> bits == 0);
  return bits >= 64 || value >> (bits - 1) == 0 || value >> (bits - 1) == -1;
}

bool stays_finite(double value, PyArray_Descr* dtype) {
  const int type = dtype->type_num;
  if (type == NPY_HALF) return !std::isfinite(value) || std::abs(value) <= 65504;
  return !std::isfinite(value) || std::abs(value) <= 3.4e38 ||
         (type != NPY_FLOAT && type != NPY_CFLOAT);
}

}  // namespace

bool wants_huge_pages() {
  PyObject* getter = made_once(
      [] { return attribute_or_none("numpy._core.multiarray", "_get_madvise_hugepage"); });
  const Owned answer(getter != Py_None ? PyObject_CallNoArgs(getter) : nullptr);
  PyErr_Clear();
  return answer.get() != Py_False;
}

PyArrayObject* as_byte_array(PyObject* object) {
  if (!PyArray_Check(object)) return nullptr;
  auto* array = reinterpret_cast<PyArrayObject*>(object);
  return PyDataType_REFCHK(PyArray_DESCR(array)) ? nullptr : array;
}

PyArrayObject* as_plain_array(PyObject* object) {
  PyArrayObject* array = PyArray_CheckExact(object) ? as_byte_array(object) : nullptr;
  if (!array || PyArray_ITEMSIZE(array) < 1) return nullptr;
  return PyArray_ITEMSIZE(array) <= kMaxPlainFillBytes ? array : nullptr;
}

void set_input(Job& job, PyArrayObject* array) {
  job.in = static_cast<const Byte*>(PyArray_DATA(array));
  job.element = PyArray_ITEMSIZE(array);
  job.rank = PyArray_NDIM(array);
  for (int a = 0; a < job.rank; ++a) {
    job.axes[a] = {AxisMap::identity(PyArray_DIM(array, a)), PyArray_STRIDE(array, a), 0, 0, {}};
  }
}

bool set_output(Job& job, PyArrayObject* out) {
  if (!PyArray_ISWRITEABLE(out) || PyArray_NDIM(out) != job.rank) return false;
  job.out = static_cast<Byte*>(PyArray_DATA(out));
  for (int a = 0; a < job.rank; ++a) {
    if (PyArray_DIM(out, a) != job.axes[a].map.length()) return false;
    job.axes[a].out_stride = PyArray_STRIDE(out, a);
  }
  return PyArray_ITEMSIZE(out) == job.element;
}

PyObject* new_array(PyArray_Descr* dtype, int rank, const npy_intp* shape, const int* order) {
  npy_intp strides[kMaxRank], bytes = PyDataType_ELSIZE(dtype);
  double bound = double(std::max<npy_intp>(bytes, 1));
  for (int at = rank - 1; at >= 0; --at) {
    const int axis = order ? order[at] : at;
    const npy_intp length = std::max<npy_intp>(shape[axis], 1);
    if ((bound *= double(length)) >= double(NPY_MAX_INTP)) {
      return fail(PyExc_OverflowError, "the output's size in bytes overflows");
    }
    strides[axis] = bytes;
    bytes *= length;
  }
  const auto allocate = [&] {
    Py_INCREF(dtype);
    return PyArray_NewFromDescr(&PyArray_Type, dtype, rank, shape, strides, nullptr, 0, nullptr);
  };
  if (bytes < tuning::kMinPooledBytes || std::size_t(bytes) > pool_limit()) return allocate();
  const PoolScope scope;
  return allocate();
}

void find_memory_order(PyArrayObject* array, int* order) {
  const int rank = PyArray_NDIM(array);
  const bool fortran = PyArray_ISFORTRAN(array);
  for (int at = 0; at < rank; ++at) order[at] = fortran ? rank - 1 - at : at;
  if (fortran || PyArray_IS_C_CONTIGUOUS(array)) return;
  // A stable sort by stride. A broadcast axis (stride 0) keeps its position.
  const auto stride = [&](int at) { return std::abs(PyArray_STRIDE(array, order[at])); };
  for (int next = 1; next < rank; ++next) {
    for (int at = next, before = next - 1; before >= 0 && stride(at); --before) {
      if (!stride(before)) continue;
      if (stride(before) >= stride(at)) break;
      std::swap(order[before], order[at]);
      at = before;
    }
  }
}

bool pack_plain_fill(PyObject* fill, PyArray_Descr* dtype, Byte* packed) {
  constexpr double kExactInDouble = 9007199254740992.0;
  if (!PyDataType_ISNUMBER(dtype)) return false;
  const bool integral = PyDataType_ISINTEGER(dtype) || PyDataType_ISBOOL(dtype);
  Index whole;
  bool exact = PyBool_Check(fill) || Py_TYPE(fill) == dtype->typeobj;
  if (!exact && PyFloat_CheckExact(fill)) {
    const double value = PyFloat_AS_DOUBLE(fill);
    const bool is_whole = std::abs(value) <= kExactInDouble && value == std::trunc(value);
    exact = integral ? is_whole && integer_fits(Index(value), dtype) : stays_finite(value, dtype);
  } else if (!exact && read_plain_integer(fill, whole)) {
    const double value = double(whole);
    exact = integral ? integer_fits(whole, dtype)
                     : std::abs(value) < kExactInDouble && stays_finite(value, dtype);
  }
  if (!exact || PyArray_Pack(dtype, packed, fill) == 0) return exact;
  PyErr_Clear();
  return false;
}

bool set_plain_fill(PyObject* fill, PyArray_Descr* dtype, bool keep_empty, Byte* packed, Job& job) {
  static constexpr Byte kZeros[kMaxPlainFillBytes] = {};
  if (fill != Py_None) {
    const Sequence colour(fill);
    Axis& last = job.axes[job.rank - 1];
    const Index count = colour ? colour.size() : 1;
    if (colour && (count != last.map.size || last.map.before || last.map.after ||
                   last.map.interior || last.map.offset)) {
      return false;
    }
    if (count * job.element > kMaxPlainFillBytes) return false;
    std::memset(packed, 0, count * job.element);
    for (Index i = 0; i < count; ++i) {
      PyObject* value = colour ? colour[i] : fill;
      if (!pack_plain_fill(value, dtype, packed + i * job.element)) return false;
    }
    if (colour) last.fill_stride = job.element;
  }
  for (int a = 0; a < job.rank; ++a) {
    Axis& axis = job.axes[a];
    const bool empty = axis.map.mode == Mode::empty;
    const Byte* value = empty || fill == Py_None ? kZeros : packed;
    axis.fill[0] = axis.fill[1] = empty && keep_empty ? nullptr : value;
  }
  return true;
}

}  // namespace tensorpad::python
