// The entry points that take PyTorch's CPU tensors.
#include <bitset>
#include <cstring>

#include "../gradient.hpp"
#include "../half.hpp"
#include "arguments.hpp"
#include "ndarray.hpp"
#include "tensor_view.hpp"

namespace tensorpad::python {
namespace {

constexpr ElementType kBFloat16{ElementType::bfloat, 16, 1};

bool set_tensor_fill(PyObject* fill, ElementType type, bool keep_empty, Byte* packed, Job& job) {
  if (fill == Py_None) return set_plain_fill(fill, nullptr, keep_empty, packed, job);
  if (type == kBFloat16) {
    float value = 0;
    if (!pack_plain_fill(fill, as_dtype(descriptor(NPY_FLOAT32)),
                         reinterpret_cast<Byte*>(&value))) {
      return false;
    }
    // If the float32 lies halfway between two bfloat16 values, rounding it again could go the wrong
    // way. Leave that case to Python, which rounds only once.
    std::uint32_t wide;
    std::memcpy(&wide, &value, sizeof wide);
    if ((wide & 0xFFFF) == 0x8000) return false;
    const Owned bits(PyLong_FromLong(BFloat16(value).bits));
    if (!bits) PyErr_Clear();
    return bits &&
           set_plain_fill(bits.get(), as_dtype(descriptor(NPY_UINT16)), keep_empty, packed, job);
  }
  const int number = numpy_type(type);
  return number != NPY_NOTYPE &&
         set_plain_fill(fill, as_dtype(descriptor(number)), keep_empty, packed, job);
}

PyObject* try_pad_tensor(PyObject*, PyObject* const* args, Py_ssize_t count) {
  int max_threads;
  if (!check_count(count, 9) || !read_max_threads(args[8], max_threads)) return nullptr;
  PyObject *tensor = args[0], *out = args[7];
  TensorView input, output;
  if (!view_tensor(tensor, input)) return decline();
  Job job;
  alignas(16) Byte packed[kMaxPlainFillBytes];
  set_input(job, input);
  if (!read_plain_geometry({args[1], args[2], args[3], args[5], args[6]}, job) ||
      !set_tensor_fill(args[4], input.type, out != Py_None, packed, job)) {
    return decline();
  }
  Owned result;
  if (out == Py_None) {
    int order[kMaxRank];
    find_memory_order(input, order);
    output.type = input.type;
    output.rank = job.rank;
    for (int a = 0; a < job.rank; ++a) output.shape[a] = job.axes[a].map.length();
    result.reset(new_tensor(tensor, order, output));
  } else if (view_tensor(out, output) && output.type == input.type) {
    result.reset(Py_NewRef(out));
  }
  if (!result || !set_output(job, output)) return decline();
  without_gil(job.out_bytes(), [&] { pad(job, max_threads); });
  return result.release();
}

// Reads the shape of a new tensor, and the order of its axes in memory. None means C order.
bool read_layout(PyObject* shape_object, PyObject* axes_object, TensorView& view, int* order) {
  const Sequence shape(shape_object), axes(axes_object);
  if (!shape || shape.size() > kMaxRank ||
      (axes ? axes.size() != shape.size() : axes_object != Py_None)) {
    return fail(PyExc_TypeError, "expected a shape of at most 64 axes, and an order of as many");
  }
  view.rank = int(shape.size());
  std::bitset<kMaxRank> seen;
  for (int at = 0; at < view.rank; ++at) {
    Index axis = at;
    if (!read_plain_integer(shape[at], view.shape[at]) ||
        (axes && !read_plain_integer(axes[at], axis)) || view.shape[at] < 0 || axis < 0 ||
        axis >= view.rank || seen[axis]) {
      return fail(PyExc_ValueError, "a shape must hold lengths, and an order each axis once");
    }
    seen[axis] = true;
    order[at] = int(axis);
  }
  return true;
}

bool find_number(ElementType type, Number& number) {
  const int bits = type.code == ElementType::complex ? type.bits / 2 : type.bits;
  const bool is_ieee = type.code == ElementType::real || type.code == ElementType::complex;
  number = !is_ieee     ? Number::bfloat16
           : bits == 16 ? Number::float16
           : bits == 32 ? Number::float32
                        : Number::float64;
  if (type == kBFloat16) return true;
  return is_ieee && type.lanes == 1 && (bits == 16 || bits == 32 || bits == 64);
}

PyObject* sum_gradient(PyObject*, PyObject* const* args, Py_ssize_t count) {
  int max_threads, order[kMaxRank];
  TensorView upstream, sums;
  GradientJob job;
  if (!check_count(count, 8) || !read_max_threads(args[7], max_threads) ||
      !view_tensor(args[0], upstream) || !read_layout(args[1], args[2], sums, order)) {
    return nullptr;
  }
  const Index parts = upstream.type.code == ElementType::complex ? 2 : 1;
  if (!find_number(upstream.type, job.number) || (parts == 2 && sums.rank == kMaxRank)) {
    return fail(PyExc_TypeError, "a gradient holds floats of 16 to 64 bits, on at most 64 axes");
  }
  Job forward;
  forward.rank = sums.rank;
  for (int a = 0; a < sums.rank; ++a) forward.axes[a].map = AxisMap::identity(sums.shape[a]);
  if (!read_plain_geometry({args[3], args[4], nullptr, args[5], args[6]}, forward)) {
    return fail(PyExc_ValueError, "the pad does not suit the shape");
  }
  for (job.rank = 0; job.rank < sums.rank; ++job.rank) {
    const int a = order[job.rank];
    if (upstream.rank != sums.rank || upstream.shape[a] != forward.axes[a].map.length()) {
      return fail(PyExc_ValueError, "the upstream gradient lacks the shape of the pad's result");
    }
    job.axes[job.rank] = {forward.axes[a].map, sums.shape[a], upstream.strides[a] * parts};
  }
  if (parts == 2) job.axes[job.rank++] = {AxisMap::identity(2), 2, 1};

  sums.type = upstream.type;
  Owned result(new_tensor(args[0], order, sums));
  if (!result) return nullptr;
  job.upstream = upstream.data;
  job.result = sums.data;
  bool complete = false;
  without_gil(std::max(upstream.bytes(), sums.bytes()),
              [&] { complete = tensorpad::sum_gradient(job, max_threads); });
  return complete ? result.release() : PyErr_NoMemory();
}

PyObject* empty_tensor(PyObject*, PyObject* const* args, Py_ssize_t count) {
  TensorView view;
  int order[kMaxRank];
  if (!check_count(count, 3) || !view_tensor(args[0], view)) return nullptr;
  return read_layout(args[1], args[2], view, order) ? new_tensor(args[0], order, view) : nullptr;
}

PyObject* tensor_as_array(PyObject*, PyObject* const* args, Py_ssize_t count) {
  TensorView view;
  if (!check_count(count, 1) || !view_tensor(args[0], view)) return nullptr;
  const Index element = view.type.bytes();
  int number = numpy_type(view.type);
  if (number == NPY_NOTYPE)
    number = numpy_type({ElementType::natural, std::uint8_t(8 * element), 1});
  if (number == NPY_NOTYPE) return fail(PyExc_TypeError, "no integer is as wide as the elements");
  npy_intp shape[kMaxRank], strides[kMaxRank];
  for (int a = 0; a < view.rank; ++a) {
    shape[a] = npy_intp(view.shape[a]);
    strides[a] = npy_intp(view.strides[a] * element);
  }
  static Byte nothing;  // given no address, NumPy would allocate
  Owned array(PyArray_New(&PyArray_Type, view.rank, shape, number, strides,
                          view.data ? view.data : &nothing, 0, NPY_ARRAY_WRITEABLE, nullptr));
  auto* made = reinterpret_cast<PyArrayObject*>(array.get());
  return made && PyArray_SetBaseObject(made, Py_NewRef(args[0])) == 0 ? array.release() : nullptr;
}

}  // namespace

PyMethodDef tensor_methods[] = {method("try_pad_tensor", try_pad_tensor),
                                method("sum_gradient", sum_gradient),
                                method("empty_tensor", empty_tensor),
                                method("tensor_as_array", tensor_as_array),
                                {}};

}  // namespace tensorpad::python
