"""What decoders raise and log about a bad file, as our errors and warnings."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager

from PIL import UnidentifiedImageError

from tensorpad.cli.losses import lose_data
from tensorpad.core.errors import PadError, warn

# We read the nodata value ourselves, and an editor may keep the shape that tifffile once noted.
_HARMLESS = re.compile(r"parsing GDAL_NODATA|shaped series \w+ does not match page shape")


@contextmanager
def as_damage() -> Iterator[None]:
    try:
        yield
    except (PadError, MemoryError):
        raise
    except UnidentifiedImageError as error:  # its text names only a buffer
        raise PadError("its header is damaged, or is of a rare kind such as 12-bit JPEG") from error
    except Exception as error:  # decoders raise anything from SyntaxError to KeyError
        if isinstance(error, OSError) and error.errno:  # the disk's fault, not the file's
            raise
        if isinstance(error, NotImplementedError) or re.search(
            "not supported|Unsupported", str(error)
        ):
            raise PadError(f"its encoding cannot be read: {error}") from error
        raise PadError(f"the image is damaged: {error}") from error


@contextmanager
def logs_as_warnings() -> Iterator[None]:
    """tifffile only logs what it skips. libpng's remarks, such as on interlacing, are noise."""
    records: list[logging.LogRecord] = []
    loggers = [logging.getLogger(name) for name in ("tifffile", "imagecodecs")]
    hold_back = records.append  # a filter that returns nothing stops the record
    for logger in loggers:
        logger.addFilter(hold_back)  # type: ignore[arg-type]
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeFilter(hold_back)  # type: ignore[arg-type]
    for record in records:
        message = re.sub(r"<(tifffile\.)?Tiff(File|Page|Frame)[^>]*> ", "", record.getMessage())
        if _HARMLESS.search(message):
            continue
        # A remark on a series means that the metadata lists other images than tifffile found.
        # Its level depends on tifffile's version.
        if "series" in message or (record.levelno >= logging.ERROR and "TiffTag" not in message):
            lose_data(f"a part that tifffile could not read ({message})")
        elif record.levelno >= logging.WARNING and record.name == "tifffile":
            warn(message)
