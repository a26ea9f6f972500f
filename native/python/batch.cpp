// The entry points that pad a whole batch of arrays, tensors or lists.
#include "../batch.hpp"

#include <cmath>
#include <cstring>
#include <new>
#include <type_traits>

#include "arguments.hpp"
#include "containers.hpp"

namespace tensorpad::python {
namespace {

// The fields of a BatchPlan.
enum Field {
  kModes,
  kAligns,
  kKeeps,
  kLengths,
  kMultiples,
  kCrop,
  kMaskAxes,
  kHasMask,
  kHasLengths,
  kHasWidths,
  kFieldCount
};

bool read_align(PyObject* object, Align& align) {
  int position = 0;
  for (const char* name : {"start", "center", "end"}) {
    align = Align(position++);
    if (PyUnicode_CheckExact(object) && !PyUnicode_CompareWithASCIIString(object, name))
      return true;
  }
  return false;
}

bool read_bounded(PyObject* object, Index low, Index high, Index& value) {
  return read_plain_integer(object, value) && low <= value && value <= high;
}

bool read_plan(PyObject* plan, Batch& batch) {
  if (!PyTuple_Check(plan) || PyTuple_GET_SIZE(plan) != kFieldCount) return false;
  const auto entry = [&](Field field, Py_ssize_t at) {
    return PyTuple_GET_ITEM(PyTuple_GET_ITEM(plan, field), at);
  };
  for (const Field field : {kModes, kAligns, kKeeps, kLengths, kMultiples}) {
    PyObject* entries = PyTuple_GET_ITEM(plan, field);
    if (!PyTuple_Check(entries) || PyTuple_GET_SIZE(entries) != batch.rank) return false;
  }
  for (int a = 0; a < batch.rank; ++a) {
    BatchAxis& axis = batch.axes[a] = {};
    axis.length = BatchAxis::kLongest;
    PyObject* length = entry(kLengths, a);
    if (!read_mode(entry(kModes, a), axis.mode) || !read_align(entry(kAligns, a), axis.align) ||
        !read_align(entry(kKeeps, a), axis.keep) ||
        (length != Py_None && !read_bounded(length, 0, kMaxExtent, axis.length)) ||
        !read_bounded(entry(kMultiples, a), 1, kMaxExtent, axis.multiple)) {
      return false;
    }
  }
  PyObject* mask_axes = PyTuple_GET_ITEM(plan, kMaskAxes);
  if (!PyTuple_Check(mask_axes)) return false;
  for (Py_ssize_t at = 0; at < PyTuple_GET_SIZE(mask_axes); ++at) {
    Index axis;
    if (!read_bounded(entry(kMaskAxes, at), 0, batch.rank - 1, axis)) return false;
    batch.axes[axis].in_mask = true;
  }
  return true;
}

// `fill` is None, or a C-contiguous array that broadcasts against an item. `storage` gets a copy of
// it, and as many zeros for the axes in empty mode.
bool read_fill(PyObject* fill, std::vector<Byte>& storage, Batch& batch) {
  PyArrayObject* array = as_byte_array(fill);
  const Index bytes = array ? PyArray_NBYTES(array) : batch.element;
  storage.resize(2 * bytes);
  batch.fill = storage.data();
  batch.zeros = storage.data() + bytes;
  if (!array) return fill == Py_None;
  const int lead = batch.rank - PyArray_NDIM(array);
  if (lead < 0 || !bytes || !PyArray_IS_C_CONTIGUOUS(array) ||
      PyArray_ITEMSIZE(array) != batch.element) {
    return false;
  }
  for (int a = lead; a < batch.rank; ++a) {
    const npy_intp length = PyArray_DIM(array, a - lead);
    if (length == 1) continue;
    if (length != batch.size_of(0, a)) return false;
    batch.axes[a].fill_stride = PyArray_STRIDE(array, a - lead);
  }
  std::copy_n(static_cast<const Byte*>(PyArray_DATA(array)), bytes, storage.data());
  return true;
}

Shape shape_of(const Batch& batch, bool is_mask) {
  Shape shape{1, {npy_intp(batch.count())}};
  for (int a = 0; a < batch.rank; ++a) {
    const BatchAxis& axis = batch.axes[a];
    if (!is_mask || axis.in_mask) shape.lengths[shape.rank++] = npy_intp(axis.length);
  }
  return shape;
}

// Items that are flat lists of Python numbers. Each number is converted by the rules for a fill.
class Lists : public Arrays {
 public:
  // `is_asked_for` says that the user chose the dtype. Otherwise it is a guess, and the conversion
  // fails if the guess is an integer type and an entry is a float or a bool.
  Lists(PyObject* dtype, bool is_asked_for) : is_asked_for_(is_asked_for) {
    dtype_.reset(Py_NewRef(dtype));
  }

  bool read(PyObject* item, Job& job) const {
    const Sequence entries(item);
    if (!entries) return false;
    job.in = nullptr;
    job.element = PyDataType_ELSIZE(as_dtype(dtype_));
    job.rank = 1;
    job.axes[0] = {AxisMap::identity(entries.size()), job.element};
    if (!job.axes[0].map.size) return true;
    // Checking the first entry rejects most other lists, such as nested ones, at no cost.
    return PyLong_Check(entries[0]) || PyFloat_CheckExact(entries[0]);
  }

  // Converts and pads the lists. Returns false at the first entry that the dtype cannot hold.
  bool write(const Batch& batch, PyObject* items) const {
    std::vector<Byte> row;
    for (Index at = 0; at < batch.count(); ++at) {
      const Sequence entries(PyTuple_GET_ITEM(items, at));
      const Index size = batch.size_of(at, 0);
      // A finaliser or another thread may have changed the list since `read`.
      if (!entries || entries.size() != size) return false;
      row.resize(std::max<std::size_t>(row.size(), size * batch.element));
      if (!convert(entries.begin(), size, row.data())) return false;
      batch.write_item(at, row.data(), 1);
    }
    return true;
  }

 private:
  bool convert(PyObject** entries, Index count, Byte* row) const {
    switch (as_dtype(dtype_)->type_num) {
      case NPY_INT64:
        return convert_to<std::int64_t>(entries, count, row);
      case NPY_INT32:
        return convert_to<std::int32_t>(entries, count, row);
      case NPY_FLOAT64:
        return convert_to<double>(entries, count, row);
      case NPY_FLOAT32:
        return convert_to<float>(entries, count, row);
    }
    const Index element = PyDataType_ELSIZE(as_dtype(dtype_));
    for (Index at = 0; at < count; ++at) {
      if (!convert_unusual(entries[at], row + at * element)) return false;
    }
    return true;
  }

  template <class Value>
  bool convert_to(PyObject** entries, Index count, Byte* row) const {
    for (Index at = 0; at < count; ++at, row += sizeof(Value)) {
      Value value;
      if (read_usual(entries[at], value)) {
        std::memcpy(row, &value, sizeof value);
      } else if (!convert_unusual(entries[at], row)) {
        return false;
      }
    }
    return true;
  }

  template <class Value>
  static bool read_usual(PyObject* entry, Value& value) {
    if constexpr (std::is_integral_v<Value>) {
      if (!PyLong_CheckExact(entry)) return false;
      int overflow;
      const long long whole = PyLong_AsLongLongAndOverflow(entry, &overflow);
      value = Value(whole);
      return !overflow && value == whole;
    } else {
      if (!PyFloat_CheckExact(entry)) return false;
      value = Value(PyFloat_AS_DOUBLE(entry));
      return !std::isinf(value);
    }
  }

  bool convert_unusual(PyObject* entry, Byte* value) const {
    if (!PyLong_CheckExact(entry) && !PyFloat_CheckExact(entry) && !PyBool_Check(entry))
      return false;
    PyArray_Descr* dtype = as_dtype(dtype_);
    return (is_asked_for_ || PyDataType_ISFLOAT(dtype)) && pack_plain_fill(entry, dtype, value);
  }

  bool is_asked_for_;
};

// The arguments that the entry points share.
struct Call {
  PyObject *items, *offsets, *plan, *fill, *allocate;
  int max_threads;

  bool has(Field flag) const { return PyTuple_GET_ITEM(plan, flag) == Py_True; }
};

// Adds the items to the batch. With `offsets` there is one array, and its slices are the items.
template <class Kind>
bool read_items(Kind& kind, PyObject* items, PyObject* offsets, Batch& batch) {
  Job job;
  if (offsets == Py_None) {
    for (Py_ssize_t at = 0; at < PyTuple_GET_SIZE(items); ++at) {
      if (!kind.read(PyTuple_GET_ITEM(items, at), job) || !batch.add(job)) return false;
    }
    return batch.count();
  }
  if (std::is_same_v<Kind, Lists> || PyTuple_GET_SIZE(items) != 1 ||
      !kind.read(PyTuple_GET_ITEM(items, 0), job) || !job.rank) {
    return false;
  }
  const Index* edges = as_indices(offsets, 1);
  const Byte* const first = job.in;
  const Index total = job.axes[0].map.size;
  if (!edges) return false;
  batch.reserve(PyArray_SIZE(as_array(offsets)), job.rank);
  for (npy_intp at = 1; at < PyArray_SIZE(as_array(offsets)); ++at) {
    const Index start = edges[at - 1], stop = edges[at];
    if (start < 0 || stop < start || stop > total) return false;
    job.in = first + (start < stop ? start * job.axes[0].in_stride : 0);
    job.axes[0].map.size = stop - start;
    if (!batch.add(job)) return false;
  }
  return batch.count();
}

// Gets the output for the batch or its mask from `call.allocate`. If that callback is None or
// returns None, the output is allocated here.
template <class Kind>
Owned make_block(const Kind& kind, const Call& call, bool is_mask, Batch& batch) {
  const Shape shape = shape_of(batch, is_mask);
  Block& block = is_mask ? batch.mask : batch.out;
  if (call.allocate == Py_None) return kind.allocate(is_mask, shape, block);
  const Owned lengths(PyArray_IntTupleFromIntp(shape.rank, shape.lengths));
  if (!lengths) return nullptr;
  PyObject* flag = is_mask ? Py_True : Py_False;
  Owned made(PyObject_CallFunctionObjArgs(call.allocate, lengths.get(), flag, nullptr));
  if (made.get() == Py_None) return kind.allocate(is_mask, shape, block);
  block.is_foreign = true;
  if (made && !kind.adopt(made.get(), is_mask ? 1 : batch.element, shape, block)) {
    return Owned(fail(PyExc_ValueError, "the batch does not fit what was allocated for it"));
  }
  return made;
}

Owned widths_of(const Batch& batch) {
  const npy_intp shape[] = {npy_intp(batch.count()), batch.rank, 2};
  Owned table(PyArray_SimpleNew(3, shape, NPY_INT64));
  if (!table) return nullptr;
  auto* width = static_cast<Index*>(PyArray_DATA(as_array(table.get())));
  for (Index item = 0; item < batch.count(); ++item) {
    for (int a = 0; a < batch.rank; ++a) {
      const AxisMap map = batch.map_of(item, a);
      *width++ = map.before;
      *width++ = map.after;
    }
  }
  return table;
}

template <class Kind>
PyObject* pad_items(Kind kind, const Call& call) try {
  const Owned items(PySequence_Tuple(call.items));  // keeps them alive while the GIL is released
  if (!items) return nullptr;
  Batch batch;
  std::vector<Byte> fill_storage;
  if (!read_items(kind, items.get(), call.offsets, batch) || !read_plan(call.plan, batch) ||
      !read_fill(call.fill, fill_storage, batch) || !batch.settle(call.has(kCrop))) {
    return decline();
  }
  const auto none = [] { return Owned(Py_NewRef(Py_None)); };
  const Owned out = make_block(kind, call, false, batch);
  if (!out) return nullptr;
  const Owned mask = call.has(kHasMask) ? make_block(kind, call, true, batch) : none();
  if (!mask) return nullptr;
  const Owned widths = call.has(kHasLengths) || call.has(kHasWidths) ? widths_of(batch) : none();
  if (!widths) return nullptr;
  batch.prepare();
  if constexpr (std::is_same_v<Kind, Lists>) {
    if (!kind.write(batch, items.get())) return decline();
  } else {
    if (call.allocate != Py_None && batch.may_overlap()) return decline();
    without_gil(batch.out_bytes(), [&] { batch.write(call.max_threads); });
  }
  return PyTuple_Pack(3, out.get(), mask.get(), widths.get());
} catch (const std::bad_alloc&) {
  return PyErr_NoMemory();
}

bool read_call(PyObject* const* args, Call& call) {
  call = {args[0], args[1], args[2], args[3], args[4]};
  return read_max_threads(args[5], call.max_threads);
}

PyObject* try_pad_arrays(PyObject*, PyObject* const* args, Py_ssize_t count) {
  Call call;
  return check_count(count, 6) && read_call(args, call) ? pad_items(Arrays(), call) : nullptr;
}

PyObject* try_pad_lists(PyObject*, PyObject* const* args, Py_ssize_t count) {
  Call call;
  if (!check_count(count, 8) || !read_call(args, call)) return nullptr;
  auto* dtype = reinterpret_cast<PyArray_Descr*>(args[6]);
  if (!PyArray_DescrCheck(args[6]) || !PyDataType_ISNUMBER(dtype) ||
      !PyDataType_ISNOTSWAPPED(dtype)) {
    return decline();
  }
  return pad_items(Lists(args[6], args[7] == Py_True), call);
}

PyObject* try_pad_tensors(PyObject*, PyObject* const* args, Py_ssize_t count) {
  Call call;
  if (!check_count(count, 7) || !read_call(args, call)) return nullptr;
  return pad_items(Tensors(args[6]), call);
}

}  // namespace

PyMethodDef batch_methods[] = {method("try_pad_arrays", try_pad_arrays),
                               method("try_pad_lists", try_pad_lists),
                               method("try_pad_tensors", try_pad_tensors),
                               {}};

}  // namespace tensorpad::python
