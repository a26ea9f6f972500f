"""MIGraphX's C interface, as far as tests need it to run an operator or a file on the CPU.

Nothing is freed: every case runs in a process of its own.
"""

import ctypes
import json
from ctypes import byref, c_bool, c_int, c_size_t, c_void_p

import ml_dtypes
import numpy as np

LIBRARY = ctypes.CDLL("libmigraphx_c.so.3", ctypes.RTLD_GLOBAL)
INTEGERS = ("uint8", "int8", "uint16", "int16", "int32", "int64", "uint32", "uint64")
DTYPES = dict(enumerate(map(np.dtype, ("bool", "float16", "float32", "float64", *INTEGERS)), 2))
DTYPES[17] = np.dtype(ml_dtypes.bfloat16)


def invoke(function, *arguments):
    if status := getattr(LIBRARY, f"migraphx_{function}")(*arguments):
        raise RuntimeError(f"{function} failed with status {status}")


def result_of(function, *arguments, kind=c_void_p):
    """Call a function that returns its result through its first parameter."""
    result = kind()
    invoke(function, byref(result), *arguments)
    return result


def counted(kind, values):
    return (kind * len(values))(*values), c_size_t(len(values))


def shape_of(array):
    code = next(code for code, dtype in DTYPES.items() if dtype == array.dtype)
    return result_of("shape_create", code, *counted(c_size_t, array.shape))


def as_array(argument):
    shape = result_of("argument_shape", argument)
    dtype = DTYPES[result_of("shape_type", shape, kind=c_int).value]

    def sizes(function):
        first, count = ctypes.POINTER(c_size_t)(), c_size_t()
        invoke(function, byref(first), byref(count), shape)
        return first[: count.value]

    lengths, strides = sizes("shape_lengths"), sizes("shape_strides")
    if 0 in lengths:
        return np.empty(lengths, dtype)
    size = result_of("shape_bytes", shape, kind=c_size_t).value
    memory = ctypes.string_at(result_of("argument_buffer", argument), size)
    return np.ndarray(lengths, dtype, memory, 0, [step * dtype.itemsize for step in strides]).copy()


def evaluate(program, x):
    """Compile a program whose input is named x, and return its one output."""
    target, x = result_of("target_create", b"ref"), np.ascontiguousarray(x)
    invoke("program_compile", program, target, result_of("compile_options_create"))
    inputs = result_of("program_parameters_create")
    argument = result_of("argument_create", shape_of(x), c_void_p(x.ctypes.data))
    invoke("program_parameters_add", inputs, b"x", argument)
    outputs = result_of("program_run", program, inputs)
    if (count := result_of("arguments_size", outputs, kind=c_size_t).value) != 1:
        raise RuntimeError(f"the program has {count} outputs")
    return as_array(result_of("arguments_get", outputs, c_size_t(0)))


def run_operator(x, name, **attributes):
    program = result_of("program_create")
    module = result_of("program_get_main_module", program)
    parameter = result_of("module_add_parameter", module, b"x", shape_of(x))
    # Its JSON has no word for infinity, but the attributes are float32. NaN cannot be passed.
    text = json.dumps(attributes).replace("Infinity", "1e39")
    operator = result_of("operation_create", name.encode(), text.encode())
    operands = result_of("instructions_create", *counted(c_void_p, [parameter]))
    result_of("module_add_instruction", module, operator, operands)
    return evaluate(program, x)


def run_file(x, path, is_nhwc=False):
    """Run an ONNX file or a GraphDef. `x` and the result are in the file's own order of axes."""
    parser = "onnx" if path.endswith(".onnx") else "tf"
    options = result_of(f"{parser}_options_create")
    if parser == "tf":
        invoke("tf_options_set_nhwc", options, c_bool(is_nhwc))
    # With is_nhwc, a program takes and returns tensors of rank 4 with their channels first.
    moved = is_nhwc and x.ndim == 4
    x = np.moveaxis(x, 3, 1) if moved else x
    sizes = counted(c_size_t, x.shape)
    invoke(f"{parser}_options_set_input_parameter_shape", options, b"x", *sizes)
    y = evaluate(result_of(f"parse_{parser}", path.encode(), options), x)
    return np.moveaxis(y, 1, 3) if moved else y
