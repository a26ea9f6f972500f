"""A TIFF's tags as raw bytes, so that they are written back exactly as they were read."""

import struct
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from tifffile import TIFF, TiffFile, TiffTag, TiffWriter


def codes(names: str) -> frozenset[int]:
    return frozenset(TIFF.TAGS[name] for name in names.split())


# These say how the samples are stored. The writer makes them anew.
_STORAGE = codes(
    "ImageWidth ImageLength ImageDepth BitsPerSample SamplesPerPixel SampleFormat ExtraSamples "
    "PhotometricInterpretation PlanarConfiguration FillOrder Compression Predictor SubIFDs "
    "StripOffsets StripByteCounts RowsPerStrip FreeOffsets FreeByteCounts "
    "TileWidth TileLength TileDepth TileOffsets TileByteCounts "
    "T4Options T6Options JPEGTables YCbCrSubSampling LercParameters"
) | frozenset(range(512, 522))  # old-style JPEG
# These point to a directory of more tags, which is copied too.
DIRECTORIES = codes("ExifTag GPSTag InteroperabilityTag GlobalParametersIFD")
# These hold positions in the old file, in a layout of their maker's own.
_UNMOVABLE = codes("UIC1tag UIC2tag UIC3tag UIC4tag CZ_LSMINFO MM_Header OlympusSIS DNGPrivateData")
_POINTER_TYPES = (13, 18)
_RATIONAL_TYPES = (5, 10)


class Tag(NamedTuple):
    code: int
    type: int
    data: bytes  # in the file's byte order
    children: tuple["Tag", ...] = ()  # for DIRECTORIES

    @property
    def name(self) -> str:
        return f"tag {TIFF.TAGS.get(self.code, str(self.code))}"

    @property
    def value_count(self) -> int:
        return len(self.data) // struct.calcsize("=" + TIFF.DATA_FORMATS[self.type])

    def numbers(self, byteorder: str) -> NDArray[Any]:
        """A rational is two numbers."""
        return np.frombuffer(self.data, byteorder + TIFF.DATA_FORMATS[self.type][-1]).copy()


def read_tags(page: Any, lost: list[str]) -> list[Tag]:
    """Return the tags that say something about the image, and add to `lost` those that cannot."""
    return _copies(page.parent, [tag for tag in page.tags if tag.code not in _STORAGE], lost)


def _copies(file: TiffFile, entries: list[TiffTag], lost: list[str], depth: int = 0) -> list[Tag]:
    tags = []
    for entry in entries:
        file.filehandle.seek(entry.valueoffset)
        tag = Tag(entry.code, entry.dtype, file.filehandle.read(entry.valuebytecount))
        if tag.code in DIRECTORIES and depth < 2:
            try:
                children = _copies(file, _directory(file, entry), lost, depth + 1)
            except (ValueError, struct.error):
                lost.append(f"damaged {tag.name}")
            else:
                tags.append(tag._replace(data=b"", children=tuple(children)))
        elif tag.code in _UNMOVABLE | DIRECTORIES or tag.type in _POINTER_TYPES:
            lost.append(tag.name)
        else:
            tags.append(tag)
    return tags


def _directory(file: TiffFile, pointer: TiffTag) -> list[TiffTag]:
    layout, handle = file.tiff, file.filehandle
    handle.seek(pointer.offset + layout.tagsize - layout.offsetsize)
    number = file.byteorder + TIFF.DATA_FORMATS[pointer.dtype][-1]
    handle.seek(struct.unpack_from(number, handle.read(layout.offsetsize))[0])
    (count,) = struct.unpack(layout.tagnoformat, handle.read(layout.tagnosize))
    start = handle.tell()
    return [TiffTag.fromfile(file, offset=start + i * layout.tagsize) for i in range(count)]


def as_extratag(writer: TiffWriter, tag: Tag, first_page_only: bool) -> tuple[Any, ...]:
    """Return `tag` as tifffile takes it. A directory is appended to the file first."""
    if tag.code in DIRECTORIES:  # tifffile accepts these only by name
        tag = _write_directory(writer, tag)
        return TIFF.TAGS[tag.code], tag.type, 1, tag.data, first_page_only
    is_rational = tag.type in _RATIONAL_TYPES  # tifffile would miscount them as bytes
    value = tag.numbers(writer.tiff.byteorder).tolist() if is_rational else tag.data
    return tag.code, tag.type, tag.value_count, value, first_page_only


def _write_directory(writer: TiffWriter, parent: Tag) -> Tag:
    """Append the children of `parent` to the file, and return the tag that points to them."""
    layout, handle = writer.tiff, writer.filehandle

    def append(data: bytes) -> bytes:
        handle.write(bytes(handle.tell() % 2))
        position = handle.tell()
        handle.write(data)
        return struct.pack(layout.offsetformat, position)

    entries = [struct.pack(layout.tagnoformat, len(parent.children))]
    for tag in parent.children:
        if tag.code in DIRECTORIES:
            tag = _write_directory(writer, tag)
        value = tag.data if len(tag.data) <= layout.offsetsize else append(tag.data)
        fields = tag.code, tag.type, tag.value_count, value
        entries.append(struct.pack(layout.tagheaderformat, *fields))
    position = append(b"".join(entries) + bytes(layout.offsetsize))
    return Tag(parent.code, 16 if layout.is_bigtiff else 4, position)
