// The entry points that take the padding out of a batch: tp.pack and tp.unpad_batch.
#include "../pack.hpp"

#include <new>

#include "arguments.hpp"
#include "containers.hpp"

namespace tensorpad::python {
namespace {

template <class Kind>
PyObject* pack(Kind kind, PyObject* batch, PyObject* marks, int max_threads) try {
  Job job;
  PyArrayObject* mask = as_byte_array(marks);
  if (!kind.read(batch, job) || job.rank < 2 || !mask || PyArray_NDIM(mask) != 2 ||
      PyArray_ITEMSIZE(mask) != 1 || !PyArray_IS_C_CONTIGUOUS(mask) ||
      PyArray_DIM(mask, 0) != job.axes[0].map.size ||
      PyArray_DIM(mask, 1) != job.axes[1].map.size) {
    return decline();
  }
  double bytes = double(job.element);  // an expanded tensor's size can overflow an Index
  for (int a = 0; a < job.rank; ++a) bytes *= double(std::max<Index>(job.axes[a].map.size, 1));
  if (bytes >= double(kMaxExtent) / sizeof(Index)) return decline();

  const Packing packing(job, static_cast<const Byte*>(PyArray_DATA(mask)));
  const std::vector<Index>& offsets = packing.offsets();
  Shape shape{job.rank - 1, {npy_intp(offsets.back())}};
  for (int a = 2; a < job.rank; ++a) shape.lengths[a - 1] = npy_intp(job.axes[a].map.size);
  Block block;
  const npy_intp count = npy_intp(offsets.size());
  const Owned values = kind.allocate(false, shape, block);
  const Owned table(values ? PyArray_SimpleNew(1, &count, NPY_INT64) : nullptr);
  if (!table) return nullptr;
  std::copy_n(offsets.data(), count, static_cast<Index*>(PyArray_DATA(as_array(table.get()))));
  without_gil(packing.out_bytes(), [&] { packing.write(block.data, max_threads); });
  return PyTuple_Pack(2, values.get(), table.get());
} catch (const std::bad_alloc&) {
  return PyErr_NoMemory();
}

PyObject* try_pack(PyObject*, PyObject* const* args, Py_ssize_t count) {
  int max_threads;
  if (!check_count(count, 3) || !read_max_threads(args[2], max_threads)) return nullptr;
  return PyArray_Check(args[0]) ? pack(Arrays(), args[0], args[1], max_threads)
                                : pack(Tensors(), args[0], args[1], max_threads);
}

PyObject* item_views(PyObject*, PyObject* const* args, Py_ssize_t count) {
  if (!check_count(count, 2)) return nullptr;
  PyArrayObject *batch = as_array(args[0]), *table = as_array(args[1]);
  const Index* widths = PyArray_CheckExact(args[0]) ? as_indices(args[1], 3) : nullptr;
  const int rank = widths ? PyArray_NDIM(batch) - 1 : -1;
  if (rank < 0 || PyArray_DIM(table, 0) != PyArray_DIM(batch, 0) || PyArray_DIM(table, 1) != rank ||
      PyArray_DIM(table, 2) != 2) {
    return fail(PyExc_ValueError, "expected a batch, and a pair for each axis of each item");
  }
  Owned views(PyList_New(PyArray_DIM(batch, 0)));
  for (npy_intp item = 0; views && item < PyList_GET_SIZE(views.get()); ++item) {
    npy_intp shape[kMaxRank], offset = item * PyArray_STRIDE(batch, 0);
    for (int a = 0; a < rank; ++a, widths += 2) {
      const Index before = widths[0], after = widths[1], length = PyArray_DIM(batch, a + 1);
      if (before < 0 || after < 0 || before > length - after) {
        return fail(PyExc_ValueError, "the widths do not lie within the batch");
      }
      shape[a] = npy_intp(length - before - after);
      if (shape[a]) offset += npy_intp(before) * PyArray_STRIDE(batch, a + 1);
    }
    Py_INCREF(PyArray_DESCR(batch));
    PyObject* view = PyArray_NewFromDescr(&PyArray_Type, PyArray_DESCR(batch), rank, shape,
                                          PyArray_STRIDES(batch) + 1, PyArray_BYTES(batch) + offset,
                                          PyArray_FLAGS(batch) & NPY_ARRAY_WRITEABLE, nullptr);
    if (!view) return nullptr;
    PyList_SET_ITEM(views.get(), item, view);
    if (PyArray_SetBaseObject(as_array(view), Py_NewRef(args[0]))) return nullptr;
  }
  return views.release();
}

}  // namespace

PyMethodDef pack_methods[] = {method("try_pack", try_pack), method("item_views", item_views), {}};

}  // namespace tensorpad::python
