// PyTorch's CPU tensors as the input and output of a Job. They are read through DLPack's C exchange
// API, so nothing here links PyTorch or takes an address from Python.
#pragma once

#include "api.hpp"

namespace tensorpad::python {

// DLPack's DLDataType.
struct ElementType {
  enum Code : std::uint8_t { integer, natural, real, bfloat = 4, complex, boolean };

  Code code;
  std::uint8_t bits;
  std::uint16_t lanes;

  Index bytes() const { return bits * lanes / 8; }
  bool operator==(ElementType other) const {
    return code == other.code && bits == other.bits && lanes == other.lanes;
  }
};

// A tensor's raw memory, valid while the tensor lives and is not resized. The Python caller must
// resolve conjugate and negated views first, and must handle autograd.
struct TensorView {
  Byte* data;
  ElementType type;
  int rank;
  Index shape[kMaxRank], strides[kMaxRank];  // strides in elements

  // The size of a contiguous copy, capped at kMaxExtent because an expanded tensor's can overflow.
  Index bytes() const {
    double total = double(type.bytes());
    for (int a = 0; a < rank; ++a) total = std::min(total * double(shape[a]), double(kMaxExtent));
    return Index(total);
  }
};

// False with an exception unless `object` is a strided tensor with its data in the CPU's memory.
bool view_tensor(PyObject* object, TensorView& view);

// Sets `view` as the job's input, with no padding and no fill yet.
void set_input(Job& job, const TensorView& view);
// Points the job at `out`. False if that has another shape or element size, or is expanded.
bool set_output(Job& job, const TensorView& out);

// An uninitialised tensor from PyTorch's allocator, on huge pages if it is large. On entry, `made`
// holds the wanted rank and shape, and the element type of `like`. On return it is the new tensor's
// view. `order` lists the axes from the outermost in memory; null is C order. Null with an
// exception on failure.
PyObject* new_tensor(PyObject* like, const int* order, TensorView& made);
// The order of `view`'s axes in memory. core/memory.py follows the same rule.
void find_memory_order(const TensorView& view, int* order);

// NumPy's number for the same type, or NPY_NOTYPE.
int numpy_type(ElementType type);

}  // namespace tensorpad::python
