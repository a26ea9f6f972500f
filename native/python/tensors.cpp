#include "api.hpp"

namespace tensorpad::python {

PyMethodDef tensor_methods[] = {{}};

}  // namespace tensorpad::python
