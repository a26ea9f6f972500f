"""The few tables and codes of MNN's schema that concern a Pad. The names are MNN's."""

from tensorpad.models.formats.mnn.tables import OFFSET, TableType


def _table_type(name: str, fields: str, **defaults: int) -> TableType:
    """A field is `name` for an offset, or `name:format` for a number."""
    parts = (field.partition(":") for field in fields.split())
    return TableType(name, {field: kind or OFFSET for field, _, kind in parts}, defaults)


NCHW, NHWC, NC4HW4 = range(3)
MODES = ("constant", "reflect", "symmetric", "edge")
# The code of each type, and the field of a Blob that holds it.
DTYPES = {
    "float32": (1, "float32s"),
    "int32": (3, "int32s"),
    "uint8": (4, "uint8s"),
    "int8": (6, "int8s"),
}

NET = _table_type(
    "Net",
    "bizCode extraTensorDescribe extraInfo oplists outputName preferForwardType:B sourceType:B "
    "tensorName tensorNumber:i usage:B subgraphs mnn_uuid",
)
SUBGRAPH = _table_type("SubGraphProto", "name inputs outputs tensors nodes extraTensorDescribe")
OP = _table_type(
    "Op",
    "inputIndexes main_type:B main name outputIndexes type:i defaultDimentionFormat:B externalPath",
    defaultDimentionFormat=NHWC,
)
DESCRIPTION = _table_type("TensorDescribe", "blob index:i name regions quantInfo")

AXIS = _table_type("Axis", "axis:i")
BLOB = _table_type(
    "Blob",
    "dims dataFormat:B dataType:i uint8s int8s int32s int64s float32s strings external",
    dataType=1,
)
CONVOLUTION = _table_type(
    "Convolution2D", "common weight bias quanParameter symmetricQuan sparseParameter external"
)
INPUT = _table_type("Input", "dims dtype:i dformat:B", dtype=1, dformat=NC4HW4)
PAD = _table_type("PadParam", "mode:B")
RESHAPE = _table_type("Reshape", "dims dimType:B")
SQUEEZE = _table_type("SqueezeParam", "squeezeDims")
STRIDED_SLICE = _table_type(
    "StridedSliceParam",
    "Index:i T:i beginMask:i endMask:i ellipsisMask:i newAxisMask:i shrinkAxisMask:i fromType:i",
)
# The tag of each table type in the union that holds an operator's parameters.
TAGS = {
    "Axis": 4,
    "Blob": 7,
    "Convolution2D": 9,
    "Input": 21,
    "Reshape": 55,
    "SqueezeParam": 64,
    "StridedSliceParam": 65,
    "PadParam": 84,
}
CODES = {
    "Concat": 10,
    "Const": 11,
    "Input": 34,
    "Padding": 45,
    "Rank": 66,
    "Reshape": 73,
    "Shape": 80,
    "Size": 82,
    "SliceTf": 84,
    "Squeeze": 90,
    "StridedSlice": 91,
    "Unsqueeze": 107,
    # These are never written. They are here so that a Pad's readers can be named.
    "BinaryOp": 7,
    "Convolution": 12,
    "ConvolutionDepthwise": 13,
    "Deconvolution": 17,
    "Pooling": 47,
    "ConvertTensor": 129,
}
