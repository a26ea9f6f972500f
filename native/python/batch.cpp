// The entry points that pad a whole batch of arrays, tensors or lists.
#include "../batch.hpp"

#include <new>

#include "arguments.hpp"
#include "ndarray.hpp"
#include "tensor_view.hpp"

namespace tensorpad::python {
namespace {

// The fields of a BatchPlan.
enum Field { kModes, kAligns, kLengths, kMultiples, kCrop, kMaskAxes, kFieldCount };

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

bool read_layout(PyObject* layout, Batch& batch) {
  if (!PyTuple_Check(layout) || PyTuple_GET_SIZE(layout) != kFieldCount) return false;
  const auto entry = [&](Field field, Py_ssize_t at) {
    return PyTuple_GET_ITEM(PyTuple_GET_ITEM(layout, field), at);
  };
  for (const Field field : {kModes, kAligns, kLengths, kMultiples}) {
    PyObject* entries = PyTuple_GET_ITEM(layout, field);
    if (!PyTuple_Check(entries) || PyTuple_GET_SIZE(entries) != batch.rank) return false;
  }
  for (int a = 0; a < batch.rank; ++a) {
    BatchAxis& axis = batch.axes[a] = {};
    axis.length = BatchAxis::kLongest;
    PyObject* length = entry(kLengths, a);
    if (!read_mode(entry(kModes, a), axis.mode) || !read_align(entry(kAligns, a), axis.align) ||
        (length != Py_None && !read_bounded(length, 0, kMaxExtent, axis.length)) ||
        !read_bounded(entry(kMultiples, a), 1, kMaxExtent, axis.multiple)) {
      return false;
    }
  }
  PyObject* mask_axes = PyTuple_GET_ITEM(layout, kMaskAxes);
  if (!PyTuple_Check(mask_axes)) return mask_axes == Py_None;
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

struct Shape {
  int rank;
  npy_intp lengths[kMaxRank];
};

Shape shape_of(const Batch& batch, bool is_mask) {
  Shape shape{1, {npy_intp(batch.count())}};
  for (int a = 0; a < batch.rank; ++a) {
    const BatchAxis& axis = batch.axes[a];
    if (!is_mask || axis.in_mask) shape.lengths[shape.rank++] = npy_intp(axis.length);
  }
  return shape;
}

// The kinds of item. `read` is false for an item that is unlike the first.

class Arrays {
 public:
  bool read(PyObject* item, Job& job) {
    PyArrayObject* array = PyArray_CheckExact(item) ? as_byte_array(item) : nullptr;
    if (!array) return false;
    PyArray_Descr* own = PyArray_DESCR(array);
    if (!dtype_) dtype_.reset(Py_NewRef(own));
    set_input(job, array);
    return PyArray_EquivTypes(own, as_dtype(dtype_));
  }

  Owned allocate(bool is_mask, const Shape& shape, Byte*& data) const {
    const Owned dtype = is_mask ? descriptor(NPY_BOOL) : Owned(Py_NewRef(dtype_.get()));
    Owned made(new_array(as_dtype(dtype), shape.rank, shape.lengths, nullptr));
    if (made) data = static_cast<Byte*>(PyArray_DATA(reinterpret_cast<PyArrayObject*>(made.get())));
    return made;
  }

  bool write(const Batch& batch, PyObject*) const {
    without_gil(batch.out_bytes(), [&] { batch.write(0); });
    return true;
  }

 protected:
  Owned dtype_;
};

class Lists : public Arrays {
 public:
  Lists() { dtype_ = descriptor(NPY_INT64); }

  bool read(PyObject* item, Job& job) const {
    if (!is_plain_sequence(item)) return false;
    job.in = nullptr;
    job.element = sizeof(std::int64_t);
    job.rank = 1;
    job.axes[0] = {AxisMap::identity(PySequence_Fast_GET_SIZE(item)), job.element};
    // Lists of floats or of lists are mostly known by their first entry, before any allocation.
    return !job.axes[0].map.size || PyLong_CheckExact(PySequence_Fast_GET_ITEM(item, 0));
  }

  // False at the first entry that is not an int64.
  bool write(const Batch& batch, PyObject* items) const {
    std::vector<std::int64_t> row;
    for (Index at = 0; at < batch.count(); ++at) {
      PyObject* item = PyTuple_GET_ITEM(items, at);
      // The allocation can have run a finaliser that changed the list.
      if (PySequence_Fast_GET_SIZE(item) != batch.size_of(at, 0)) return false;
      row.resize(PySequence_Fast_GET_SIZE(item));
      PyObject** entry = PySequence_Fast_ITEMS(item);
      for (std::int64_t& value : row) {
        if (!PyLong_CheckExact(*entry)) return false;
        int overflow;
        value = PyLong_AsLongLongAndOverflow(*entry++, &overflow);
        if (overflow) return false;
      }
      batch.write_item(at, reinterpret_cast<const Byte*>(row.data()), 1);
    }
    return true;
  }
};

class Tensors {
 public:
  Tensors(PyObject* boolean, int max_threads) : boolean_(boolean), max_threads_(max_threads) {}

  bool read(PyObject* item, Job& job) {
    TensorView view;
    if (!view_tensor(item, view)) return false;
    if (!first_) {
      first_ = item;
      type_ = view.type;
    }
    set_input(job, view);
    return view.type == type_;
  }

  Owned allocate(bool is_mask, const Shape& shape, Byte*& data) const {
    TensorView view{nullptr, is_mask ? ElementType{ElementType::boolean, 8, 1} : type_, shape.rank};
    std::copy_n(shape.lengths, shape.rank, view.shape);
    Owned made(new_tensor(is_mask ? boolean_ : first_, nullptr, view));
    data = view.data;
    return made;
  }

  bool write(const Batch& batch, PyObject*) const {
    without_gil(batch.out_bytes(), [&] { batch.write(max_threads_); });
    return true;
  }

 private:
  PyObject *boolean_, *first_ = nullptr;
  int max_threads_;
  ElementType type_{};
};

template <class Kind>
PyObject* pad_items(Kind kind, PyObject* sequence, PyObject* layout, PyObject* fill) try {
  const Owned items(PySequence_Tuple(sequence));  // keeps them alive while the GIL is released
  if (!items) return nullptr;
  Batch batch;
  Job job;
  for (Py_ssize_t at = 0; at < PyTuple_GET_SIZE(items.get()); ++at) {
    if (!kind.read(PyTuple_GET_ITEM(items.get(), at), job) || !batch.add(job)) return decline();
  }
  std::vector<Byte> fill_storage;
  if (!batch.count() || !read_layout(layout, batch) || !read_fill(fill, fill_storage, batch) ||
      !batch.settle(PyTuple_GET_ITEM(layout, kCrop) == Py_True)) {
    return decline();
  }
  Owned out = kind.allocate(false, shape_of(batch, false), batch.out), mask;
  if (!out) return nullptr;
  if (PyTuple_GET_ITEM(layout, kMaskAxes) != Py_None) {
    if (!(mask = kind.allocate(true, shape_of(batch, true), batch.mask))) return nullptr;
  }
  if (!kind.write(batch, items.get())) return decline();
  return mask ? PyTuple_Pack(2, out.get(), mask.get()) : out.release();
} catch (const std::bad_alloc&) {
  return PyErr_NoMemory();
}

PyObject* try_pad_arrays(PyObject*, PyObject* const* args, Py_ssize_t count) {
  if (!check_count(count, 3)) return nullptr;
  PyObject* items = args[0];
  if (!is_plain_sequence(items) || !PySequence_Fast_GET_SIZE(items)) return decline();
  return is_plain_sequence(PySequence_Fast_GET_ITEM(items, 0))
             ? pad_items(Lists(), items, args[1], args[2])
             : pad_items(Arrays(), items, args[1], args[2]);
}

PyObject* try_pad_tensors(PyObject*, PyObject* const* args, Py_ssize_t count) {
  int max_threads;
  if (!check_count(count, 5) || !read_max_threads(args[4], max_threads)) return nullptr;
  return pad_items(Tensors(args[3], max_threads), args[0], args[1], args[2]);
}

}  // namespace

PyMethodDef batch_methods[] = {
    method("try_pad_arrays", try_pad_arrays), method("try_pad_tensors", try_pad_tensors), {}};

}  // namespace tensorpad::python
