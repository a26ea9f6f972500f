// Arrays and tensors behind one interface, for the entry points that take a batch of either.
#pragma once

#include "../batch.hpp"
#include "ndarray.hpp"
#include "tensor_view.hpp"

namespace tensorpad::python {

struct Shape {
  int rank;
  npy_intp lengths[kMaxRank];
};

// Each class has these methods, which may leave an exception when they fail.
//   read:     sets an item as the job's input. False if its dtype differs from the first item's.
//   allocate: makes an output in C order, of the items' dtype or, for a mask, of booleans.
//   adopt:    points `block` at an existing output. False if its shape or element size is wrong.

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

  Owned allocate(bool is_mask, const Shape& shape, Block& block) const {
    const Owned dtype = is_mask ? descriptor(NPY_BOOL) : Owned(Py_NewRef(dtype_.get()));
    Owned made(new_array(as_dtype(dtype), shape.rank, shape.lengths, nullptr));
    if (made) adopt(made.get(), PyDataType_ELSIZE(as_dtype(dtype)), shape, block);
    return made;
  }

  static bool adopt(PyObject* object, Index element, const Shape& shape, Block& block) {
    PyArrayObject* array = as_byte_array(object);
    if (!array || !PyArray_ISWRITEABLE(array) || PyArray_ITEMSIZE(array) != element ||
        PyArray_NDIM(array) != shape.rank) {
      return false;
    }
    block.data = static_cast<Byte*>(PyArray_DATA(array));
    std::copy_n(PyArray_STRIDES(array), shape.rank, block.strides);
    return std::equal(shape.lengths, shape.lengths + shape.rank, PyArray_DIMS(array));
  }

 protected:
  Owned dtype_;
};

class Tensors {
 public:
  // `boolean` is any tensor of booleans. It supplies the dtype when a mask is allocated.
  explicit Tensors(PyObject* boolean = nullptr) : boolean_(boolean) {}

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

  Owned allocate(bool is_mask, const Shape& shape, Block& block) const {
    TensorView view{nullptr, is_mask ? ElementType{ElementType::boolean, 8, 1} : type_, shape.rank};
    std::copy_n(shape.lengths, shape.rank, view.shape);
    Owned made(new_tensor(is_mask ? boolean_ : first_, nullptr, view));
    if (made) point_at(view, block);
    return made;
  }

  static bool adopt(PyObject* object, Index element, const Shape& shape, Block& block) {
    TensorView view;
    if (!view_tensor(object, view) || view.type.bytes() != element || view.rank != shape.rank) {
      return false;
    }
    point_at(view, block);
    return std::equal(shape.lengths, shape.lengths + shape.rank, view.shape);
  }

 private:
  static void point_at(const TensorView& view, Block& block) {
    block.data = view.data;
    for (int a = 0; a < view.rank; ++a) block.strides[a] = view.strides[a] * view.type.bytes();
  }

  PyObject *boolean_, *first_ = nullptr;
  ElementType type_{};
};

// The data of `object` if it is an int64 array of this rank in C order; otherwise null.
inline const Index* as_indices(PyObject* object, int rank) {
  PyArrayObject* array = as_byte_array(object);
  const bool fits = array && PyArray_ISCARRAY_RO(array) && PyArray_ISSIGNED(array) &&
                    PyArray_ITEMSIZE(array) == sizeof(Index) && PyArray_NDIM(array) == rank;
  return fits ? static_cast<const Index*>(PyArray_DATA(array)) : nullptr;
}

}  // namespace tensorpad::python
