"""The tags that hold positions or sizes, brought up to date with the pad."""

import json
import math
import re

from tensorpad.cli.images.tiff.plan import Plan, size_of
from tensorpad.cli.images.tiff.tags import Tag
from tensorpad.core.errors import PadError, warn

_DESCRIPTION = 270
_PIXEL_SCALE, _TIEPOINTS, _TRANSFORMATION, _RPC = 33550, 33922, 34264, 50844
_GDAL_METADATA, _IMAGEJ_METADATA, _PHOTOSHOP_LAYERS = 42112, 50839, 37724
_IMAGEJ_AXES = {"C": b"channels", "Z": b"slices", "T": b"frames"}
_UPDATED_KINDS = ("generic", "uniform", "shaped", "imagej", "ome", "geotiff")


def warn_of_stale_metadata(plan: Plan) -> None:
    """Name the metadata that is kept, but that has positions or sizes which we do not update."""
    file, by_code = plan.stack.first.parent, {tag.code: tag.data for tag in plan.stack.tags[0]}
    stale = [f"{s.kind} metadata" for s in file.series[:1] if s.kind not in _UPDATED_KINDS]
    if b"STATISTICS_" in by_code.get(_GDAL_METADATA, b""):
        stale.append("GDAL statistics")
    if _PHOTOSHOP_LAYERS in by_code:
        stale.append("Photoshop layers")
    imagej = (file.imagej_metadata or {}) if _IMAGEJ_METADATA in by_code else {}
    has_regions = {"ROI", "Overlays"} & set(imagej) or b"ROI ID=" in by_code.get(_DESCRIPTION, b"")
    if has_regions and (any(plan.top_and_left) or plan.moves_pages):
        stale.append("regions of interest")
    if "Labels" in imagej and plan.moves_pages:
        stale.append("slice labels")
    if stale:
        warn(f"these are kept, but still describe the unpadded image: {', '.join(stale)}")


def moved(tags: list[Tag], plan: Plan, all_plans: list[Plan]) -> list[Tag]:
    """Return one page's tags as they are after the pad."""
    byteorder = plan.stack.byteorder
    top, left = plan.top_and_left
    scale = next((tag.numbers(byteorder) for tag in tags if tag.code == _PIXEL_SCALE), None)
    result = []
    for tag in tags:
        if tag.code == _DESCRIPTION:
            tag = tag._replace(data=_description(tag.data.rstrip(b"\0"), plan, all_plans) + b"\0")
        elif tag.code in (_TIEPOINTS, _TRANSFORMATION, _RPC):
            values = tag.numbers(byteorder)
            if tag.code == _TRANSFORMATION:  # a 4x4 matrix from pixels to the map
                matrix = values.reshape(4, 4)
                matrix[:, 3] -= left * matrix[:, 0] + top * matrix[:, 1]
            elif tag.code == _RPC:  # a satellite's camera model, with the line and sample offsets
                values[2:4] += top, left
            elif scale is not None and len(values) == 6:  # one point: the origin on the map
                values[3:5] += -left * scale[0], top * scale[1]
            else:  # ground control points, which stay on their pixels
                values.reshape(-1, 6)[:, :2] += left, top
            tag = tag._replace(data=values.tobytes())
        result.append(tag)
    return result


def _description(text: bytes, plan: Plan, all_plans: list[Plan]) -> bytes:
    if text.startswith((b"ImageJ=", b"SCIFIO=")):
        return _imagej(text, plan)
    if text.rstrip().endswith(b"OME>"):
        return _ome(text, all_plans)
    if text.startswith(b"{") and b'"shape":' in text:
        return _shaped(text, plan)
    if text.startswith(b"shape="):  # from tifffile before 2015
        return f"shape={plan.shape}".encode()
    return text


def _shaped(text: bytes, plan: Plan) -> bytes:
    """tifffile records the array's shape as JSON."""
    try:
        fields = json.loads(text)
        old, rank = tuple(fields["shape"]), len(plan.shape)
        is_ours = math.prod(old) == math.prod(plan.stack.shape)
    except (ValueError, TypeError, KeyError):
        return text
    if not is_ours:
        return text
    starts = [at for at in range(len(old)) if old[at : at + rank] == plan.stack.shape]
    if starts:  # any further axes have length 1
        fields["shape"] = [*old[: starts[0]], *plan.shape, *old[starts[0] + rank :]]
    else:
        fields["shape"] = plan.shape
        fields.pop("axes", None)
    fields.pop("truncated", None)  # the output lists every page
    return json.dumps(fields).encode()


def _imagej(text: bytes, plan: Plan) -> bytes:
    """ImageJ has lines such as `slices=5`, and counts the origin in pixels."""
    top, left = plan.top_and_left
    shifts = {b"xorigin": left, b"yorigin": top}
    counts = {b"images": math.prod(plan.page_counts)} if plan.moves_pages else {}
    for axis, letter in enumerate(plan.stack.page_axes if plan.moves_pages else ""):
        counts[_IMAGEJ_AXES.get(letter, b"images")] = plan.shape[axis]
        if letter == "Z":
            shifts[b"zorigin"] = plan.arguments.widths[axis][0]

    def update(line: re.Match[bytes]) -> bytes:
        name, value = line.groups()
        if shifts.get(name):
            return b"%s=%r" % (name, float(value) + shifts[name])
        return b"%s=%d" % (name, counts[name]) if name in counts else line[0]

    return re.sub(rb"(?m)^(\w+)=([-+.\deE]+)$", update, text)


def _ome(xml: bytes, plans: list[Plan]) -> bytes:
    """One XML document describes all of a file's images. Only the sizes in it are touched."""
    sizes = {size_of(plan.stack): size_of(plan.stack, plan.shape) for plan in plans}
    counts = {}
    if any(plan.moves_pages for plan in plans):
        plan, axes = plans[0], plans[0].stack.page_axes
        padded = {axes[a] for a in range(len(axes)) if any(plan.arguments.widths[a])}
        lists_planes = re.search(rb"[<:](Plane |ModuloAlong)", xml) or xml.count(b"TiffData ") > 1
        if len(plans) > 1 or lists_planes or not padded <= {"Z", "T"}:
            raise PadError("its OME-XML lists each plane or channel, so pad only height and width")
        counts = {f"Size{letter}": plan.shape[axes.index(letter)] for letter in padded}
        xml = _attribute("PlaneCount").sub(rb"\g<1>%d" % math.prod(plan.page_counts), xml)

    def resize(match: re.Match[bytes]) -> bytes:
        element = match[0]
        old = [int(_attribute(name).findall(element)[0][1]) for name in ("SizeY", "SizeX")]
        height, width = sizes.get((old[0], old[1]), old)
        for name, value in {"SizeY": height, "SizeX": width, **counts}.items():
            element = _attribute(name).sub(rb"\g<1>%d" % value, element)
        return element

    return re.sub(rb"<(\w+:)?Pixels\s[^>]*>", resize, xml)


def _attribute(name: str) -> re.Pattern[bytes]:
    return re.compile(rb"""(\s%s\s*=\s*["'])(\d+)""" % name.encode())
