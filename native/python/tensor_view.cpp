#include "tensor_view.hpp"

#include <numeric>

#include "../buffer_pool.hpp"
#include "ndarray.hpp"

namespace tensorpad::python {
namespace {

// The layouts that version 1 of DLPack fixes.
struct DLTensor {
  void* data;
  std::int32_t device_type, device_id, ndim;
  ElementType dtype;
  const std::int64_t *shape, *strides;
  std::uint64_t byte_offset;
};

struct DLPackExchangeAPI {
  std::uint32_t major_version, minor_version;
  void *older_api, *allocate, *to_managed_tensor, *from_managed_tensor;
  int (*describe)(void* object, DLTensor* description);
};

constexpr std::int32_t kCpu = 1;

constexpr char kExchangeApi[] = "__dlpack_c_exchange_api__", kDtype[] = "dtype",
               kStorageOffset[] = "storage_offset", kStorage[] = "untyped_storage",
               kBytes[] = "nbytes";

// DLPack promises that the result lives as long as the process.
const DLPackExchangeAPI* look_up_exchange_api(PyObject* type) {
  PyObject* name = interned<kExchangeApi>();
  const Owned capsule(name ? PyObject_GetAttr(type, name) : nullptr);
  const auto* api = static_cast<const DLPackExchangeAPI*>(
      capsule ? PyCapsule_GetPointer(capsule.get(), "dlpack_exchange_api") : nullptr);
  if (!api || api->major_version != 1 || !api->describe) {
    PyErr_Format(PyExc_TypeError, "expected a tensor, not %R", type);
    return nullptr;
  }
  return api;
}

const DLPackExchangeAPI* exchange_api_of(PyObject* object) {
  auto* type = reinterpret_cast<PyObject*>(Py_TYPE(object));
#ifdef Py_GIL_DISABLED
  return look_up_exchange_api(type);
#else
  // The last answer. Only the GIL keeps these two in step.
  static PyObject* known_type = nullptr;
  static const DLPackExchangeAPI* known_api = nullptr;
  if (type == known_type) return known_api;
  const DLPackExchangeAPI* api = look_up_exchange_api(type);
  if (!api) return nullptr;
  const Owned forgotten(known_type);
  known_type = Py_NewRef(type);
  return known_api = api;
#endif
}

PyObject* tuple_of(const Index* values, int count) {
  Owned tuple(PyTuple_New(count));
  for (int at = 0; tuple && at < count; ++at) {
    PyObject* value = PyLong_FromLongLong(values[at]);
    if (!value) return nullptr;
    PyTuple_SET_ITEM(tuple.get(), at, value);
  }
  return tuple.release();
}

bool is_empty(const TensorView& view) { return std::count(view.shape, view.shape + view.rank, 0); }

bool is_contiguous(const TensorView& view) {
  if (is_empty(view)) return true;
  Index stride = 1;
  for (int a = view.rank - 1; a >= 0; stride *= view.shape[a--]) {
    if (view.shape[a] != 1 && view.strides[a] != stride) return false;
  }
  return true;
}

bool describe(PyObject* object, TensorView& view) {
  const DLPackExchangeAPI* api = exchange_api_of(object);
  DLTensor tensor;
  if (!api || api->describe(object, &tensor) != 0) return false;
  if (tensor.device_type != kCpu) return fail(PyExc_ValueError, "the tensor is not on the CPU");
  if (tensor.ndim > kMaxRank) return fail(PyExc_ValueError, "the tensor has more than 64 axes");
  const ElementType type = tensor.dtype;
  if (type.bytes() < 1 || type.bytes() > 16 || type.bits * type.lanes % 8) {
    return fail(PyExc_TypeError, "the tensor's elements are not 1 to 16 whole bytes");
  }
  view.type = type;
  view.rank = tensor.ndim;
  std::copy_n(tensor.shape, view.rank, view.shape);
  std::copy_n(tensor.strides, view.rank, view.strides);
  if (!tensor.data && !is_empty(view)) return fail(PyExc_ValueError, "the tensor has no data");
  view.data = static_cast<Byte*>(tensor.data) + tensor.byte_offset;
  return true;
}

PyObject* allocate(PyObject* like, PyObject* shape, PyObject* strides) {
  // This is torch.empty_strided without the dispatcher, as Inductor's generated code calls it. It
  // is private, so it may be gone one day.
  PyObject* direct =
      made_once([] { return attribute_or_none("torch._C._dynamo.guards", "_empty_strided_cpu"); });
  if (direct == Py_None)
    return PyObject_CallMethod(like, "new_empty_strided", "OO", shape, strides);
  PyObject* name = interned<kDtype>();
  const Owned dtype(name ? PyObject_GetAttr(like, name) : nullptr);
  return dtype ? PyObject_CallFunctionObjArgs(direct, shape, strides, dtype.get(), nullptr)
               : nullptr;
}

// Calls a method without arguments. Null with an exception on failure, or if `object` is null.
template <const char* kName>
Owned call_method(PyObject* object) {
  PyObject* name = object ? interned<kName>() : nullptr;
  return Owned(name ? PyObject_CallMethodNoArgs(object, name) : nullptr);
}

// Negative with an exception on failure, or if `number` is null.
Index as_index(const Owned& number) { return number ? PyLong_AsLongLong(number.get()) : -1; }

}  // namespace

bool view_tensor(PyObject* object, TensorView& view) {
  if (!exchange_api_of(object)) return false;
  // Sharded training frees a tensor's storage between uses, and DLPack does not report that.
  const Index offset = as_index(call_method<kStorageOffset>(object));
  const Owned storage = call_method<kStorage>(offset < 0 ? nullptr : object);
  const Index room = as_index(call_method<kBytes>(storage.get()));
  if (PyErr_Occurred() || !describe(object, view)) return false;
  Index last = offset;
  for (int a = 0; a < view.rank; ++a) last += (view.shape[a] - 1) * view.strides[a];
  if (!is_empty(view) && last >= room / view.type.bytes()) {
    return fail(PyExc_ValueError, "the tensor's storage has been freed or made too small");
  }
  return true;
}

void set_input(Job& job, const TensorView& view) {
  job.in = view.data;
  job.element = view.type.bytes();
  job.rank = view.rank;
  for (int a = 0; a < job.rank; ++a) {
    job.axes[a] = {AxisMap::identity(view.shape[a]), view.strides[a] * job.element, 0, 0, {}};
  }
}

bool set_output(Job& job, const TensorView& out) {
  if (out.rank != job.rank || out.type.bytes() != job.element) return false;
  job.out = out.data;
  for (int a = 0; a < job.rank; ++a) {
    if (out.shape[a] != job.axes[a].map.length()) return false;
    if (out.shape[a] > 1 && !out.strides[a]) return false;
    job.axes[a].out_stride = out.strides[a] * job.element;
  }
  return true;
}

PyObject* new_tensor(PyObject* like, const int* order, TensorView& made) {
  const int rank = made.rank;
  const ElementType type = made.type;
  Index shape[kMaxRank], strides[kMaxRank], count = 1;
  double bound = double(type.bytes());
  for (int at = rank - 1; at >= 0; --at) {
    const int axis = order ? order[at] : at;
    shape[axis] = made.shape[axis];
    strides[axis] = count;
    const Index length = std::max<Index>(shape[axis], 1);
    if ((bound *= double(length)) >= double(INT64_MAX)) {
      return fail(PyExc_OverflowError, "the output's size in bytes overflows");
    }
    count *= length;
  }
  const Owned shape_tuple(tuple_of(shape, rank)), strides_tuple(tuple_of(strides, rank));
  if (!shape_tuple || !strides_tuple) return nullptr;
  Owned tensor(allocate(like, shape_tuple.get(), strides_tuple.get()));
  if (!tensor || !describe(tensor.get(), made)) return nullptr;
  // A tensor subclass or a dispatch mode can override the allocation, and return any tensor.
  if (!(made.type == type) || made.rank != rank || !std::equal(shape, shape + rank, made.shape) ||
      !std::equal(strides, strides + rank, made.strides)) {
    return fail(PyExc_ValueError, "PyTorch made another tensor than was asked for");
  }
  const Index bytes = count * type.bytes();
  if (bytes >= tuning::kMinHugeTensorBytes && !is_empty(made) && wants_huge_pages())
    advise_huge_pages(made.data, bytes);
  return tensor.release();
}

void find_memory_order(const TensorView& view, int* order) {
  const int rank = view.rank;
  const Index *shape = view.shape, *strides = view.strides;
  const auto lies_outside = [&](int axis, int other) {
    if (strides[axis] == strides[other]) return shape[axis] > 1 && shape[other] <= 1;
    return strides[axis] > strides[other];
  };
  int ranked[kMaxRank], count = 0;
  for (int axis = 0; axis < rank; ++axis) {
    if (!strides[axis]) continue;
    int at = count++;
    for (; at && lies_outside(axis, ranked[at - 1]); --at) ranked[at] = ranked[at - 1];
    ranked[at] = axis;
  }
  bool channels_last = rank == 4 || rank == 5;
  for (int at = 0, next = 0; at < rank; ++at) {
    order[at] = strides[at] ? ranked[next++] : at;
    channels_last &= order[at] == (at == rank - 1 ? 1 : at + (at > 0));
  }
  if (!channels_last && is_contiguous(view)) std::iota(order, order + rank, 0);
}

int numpy_type(ElementType type) {
  constexpr struct {
    ElementType::Code code;
    int bits, number;
  } kTypes[] = {
      {ElementType::real, 32, NPY_FLOAT32},      {ElementType::real, 64, NPY_FLOAT64},
      {ElementType::real, 16, NPY_FLOAT16},      {ElementType::boolean, 8, NPY_BOOL},
      {ElementType::integer, 8, NPY_INT8},       {ElementType::natural, 8, NPY_UINT8},
      {ElementType::integer, 16, NPY_INT16},     {ElementType::natural, 16, NPY_UINT16},
      {ElementType::integer, 32, NPY_INT32},     {ElementType::natural, 32, NPY_UINT32},
      {ElementType::integer, 64, NPY_INT64},     {ElementType::natural, 64, NPY_UINT64},
      {ElementType::complex, 64, NPY_COMPLEX64}, {ElementType::complex, 128, NPY_COMPLEX128},
  };
  for (const auto& known : kTypes) {
    if (type.code == known.code && type.bits == known.bits && type.lanes == 1) return known.number;
  }
  return NPY_NOTYPE;
}

}  // namespace tensorpad::python
