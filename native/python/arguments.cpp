#include "arguments.hpp"

#include <string_view>

namespace tensorpad::python {
namespace {

// In the order of Mode.
constexpr std::string_view kModeNames[] = {"constant",  "edge", "reflect",
                                           "symmetric", "wrap", "empty"};

// The axes that `pad_width`, `mode` and `interior` apply to, in the user's order.
struct NamedAxes {
  int count = 0;
  AxisMap* maps[kMaxRank];
};

bool add_axis(PyObject* object, Job& job, NamedAxes& named) {
  Index axis;
  if (!read_plain_integer(object, axis) || axis < -job.rank || axis >= job.rank) return false;
  AxisMap* map = &job.axes[axis < 0 ? axis + job.rank : axis].map;
  if (std::count(named.maps, named.maps + named.count, map)) return false;
  named.maps[named.count++] = map;
  return true;
}

bool read_axes(PyObject* axes, Job& job, NamedAxes& named, int first_by_default = 0) {
  if (!axes || axes == Py_None) {
    for (int a = first_by_default; a < job.rank; ++a) named.maps[named.count++] = &job.axes[a].map;
    return true;
  }
  const Sequence listed(axes);
  if (!listed) return add_axis(axes, job, named);
  for (PyObject* axis : listed) {
    if (!add_axis(axis, job, named)) return false;
  }
  return true;
}

// Reads (width,) or (before, after).
bool read_pair(PyObject* object, AxisMap& map) {
  const Sequence pair(object);
  if (!pair) return false;
  const Py_ssize_t length = pair.size();
  return (length == 1 || length == 2) && read_plain_integer(pair[0], map.before) &&
         read_plain_integer(pair[length - 1], map.after);
}

bool read_width_or_pair(PyObject* object, AxisMap& map) {
  if (!read_plain_integer(object, map.before)) return read_pair(object, map);
  map.after = map.before;
  return true;
}

bool read_widths(PyObject* widths, const NamedAxes& named) {
  if (PyArray_CheckExact(widths)) {
    auto* array = reinterpret_cast<PyArrayObject*>(widths);
    if (!PyArray_ISINTEGER(array) || PyArray_NDIM(array) > 2) return false;
    if (PyArray_SIZE(array) < 1 || PyArray_SIZE(array) > 2 * kMaxRank) return false;
    const Owned list(PyArray_ToList(array));
    if (!list) PyErr_Clear();
    return list && read_widths(list.get(), named);
  }
  const Sequence pairs(widths);
  const bool nested = pairs && pairs.size() && is_plain_sequence(pairs[0]);
  if (nested && pairs.size() != 1 && pairs.size() != named.count) return false;
  for (int i = 0; i < named.count; ++i) {
    const bool read = nested ? read_pair(pairs[pairs.size() > 1 ? i : 0], *named.maps[i])
                             : read_width_or_pair(widths, *named.maps[i]);
    if (!read) return false;
  }
  return named.count > 0;
}

bool read_width_dict(PyObject* widths, Job& job, NamedAxes& named) {
#ifdef Py_GIL_DISABLED
  const Owned copy(widths = PyDict_Copy(widths));  // another thread may change the original
  if (!copy) {
    PyErr_Clear();
    return false;
  }
#endif
  PyObject *axis, *entry;
  for (Py_ssize_t at = 0; PyDict_Next(widths, &at, &axis, &entry);) {
    if (!add_axis(axis, job, named)) return false;
    if (!read_width_or_pair(entry, *named.maps[named.count - 1])) return false;
  }
  return named.count > 0;
}

// Reads one value for all the named axes, or a sequence with one value for each.
template <class Value>
bool read_per_axis(PyObject* object, const NamedAxes& named, Value AxisMap::* member,
                   bool (*read)(PyObject*, Value&)) {
  if (!object) return true;
  const Sequence each(object);
  Value value{};
  if (each ? each.size() != named.count : !read(object, value)) return false;
  for (int i = 0; i < named.count; ++i) {
    if (each && !read(each[i], value)) return false;
    named.maps[i]->*member = value;
  }
  return true;
}

}  // namespace

bool read_mode(PyObject* object, Mode& mode) {
  if (!PyUnicode_CheckExact(object) || !PyUnicode_IS_COMPACT_ASCII(object)) return false;
  const std::string_view name(static_cast<const char*>(PyUnicode_DATA(object)),
                              PyUnicode_GET_LENGTH(object));
  const auto found = std::find(std::begin(kModeNames), std::end(kModeNames), name);
  mode = Mode(found - kModeNames);
  return found != std::end(kModeNames);
}

bool read_plain_integer(PyObject* object, Index& value) {
  if (PyLong_CheckExact(object)) {
    int overflow;
    value = PyLong_AsLongLongAndOverflow(object, &overflow);
    return !overflow;
  }
  if (PyTuple_CheckExact(object) || !PyArray_CheckAnyScalarExact(object) ||
      !PyArray_IsScalar(object, Integer)) {
    return false;
  }
  const Owned number(PyNumber_Index(object));
  if (!number) PyErr_Clear();
  return number && read_plain_integer(number.get(), value);
}

bool read_max_threads(PyObject* object, int& max_threads) {
  Index value;
  if (!read_plain_integer(object, value) || value < 0) {
    return fail(PyExc_ValueError, "max_threads must be an integer, and not negative");
  }
  max_threads = int(std::min<Index>(value, INT_MAX));
  return true;
}

bool read_plain_geometry(const Geometry& geometry, Job& job) {
  NamedAxes named;
  if (PyDict_CheckExact(geometry.pad_width)) {
    if (geometry.axes && geometry.axes != Py_None) return false;
    if (!read_width_dict(geometry.pad_width, job, named)) return false;
  } else if (!read_axes(geometry.axes, job, named) || !read_widths(geometry.pad_width, named)) {
    return false;
  }
  if (!read_per_axis(geometry.mode, named, &AxisMap::mode, read_mode) ||
      !read_per_axis(geometry.interior, named, &AxisMap::interior, read_plain_integer) ||
      (geometry.crop_first && !PyBool_Check(geometry.crop_first))) {
    return false;
  }
  for (int a = 0; a < job.rank; ++a) {
    AxisMap& map = job.axes[a].map;
    const Index extent = map.size;
    if (!map.is_valid_for(extent)) return false;
    if (geometry.crop_first == Py_True && !(map = map.cropped_first()).is_valid_for(extent)) {
      return false;
    }
  }
  return true;
}

bool read_plain_windows(PyObject* shape, PyObject* mode, PyObject* axes, int batch_rank, int count,
                        Job& job, int* named_axes) {
  NamedAxes named;
  if (!read_axes(axes, job, named, batch_rank) || !count || named.count != count ||
      !read_per_axis(shape, named, &AxisMap::after, read_plain_integer) ||
      !read_per_axis(mode, named, &AxisMap::mode, read_mode)) {
    return false;
  }
  for (int a = 0; a < job.rank; ++a) {
    AxisMap& map = job.axes[a].map;
    const auto column = std::find(named.maps, named.maps + count, &map) - named.maps;
    if (column == count) continue;
    if (a < batch_rank || map.mode == Mode::empty || map.after < 0 || map.after > kMaxExtent)
      return false;
    map.after -= map.size;
    if (!map.is_valid_for(map.size)) return false;
    named_axes[column] = a - batch_rank;
  }
  return true;
}

bool read_axis_maps(PyObject* object, Job& job) {
  const Sequence maps(object);
  if (!maps || maps.size() != job.rank) {
    return fail(PyExc_TypeError, "maps must hold one AxisMap per axis");
  }
  for (int a = 0; a < job.rank; ++a) {
    const Sequence fields(maps[a]);
    AxisMap map;
    if (!fields || fields.size() != 6 || !read_plain_integer(fields[0], map.size) ||
        !read_plain_integer(fields[1], map.before) || !read_plain_integer(fields[2], map.after) ||
        !read_mode(fields[3], map.mode) || !read_plain_integer(fields[4], map.interior) ||
        !read_plain_integer(fields[5], map.offset) || !map.is_valid_for(job.axes[a].map.size)) {
      PyErr_Format(PyExc_ValueError, "the map of axis %d does not suit it, or exceeds 2**61", a);
      return false;
    }
    job.axes[a].map = map;
  }
  return true;
}

}  // namespace tensorpad::python
