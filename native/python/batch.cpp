#include "api.hpp"

namespace tensorpad::python {

PyMethodDef batch_methods[] = {{}};

}  // namespace tensorpad::python
