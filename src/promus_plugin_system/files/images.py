"""Pictures in a form that model APIs accept. One that they refused would block its session."""

import io
from collections.abc import Callable
from typing import BinaryIO, TypeAlias

import PIL.Image
import PIL.ImageOps

from promus_core import Image, ToolError
from promus_core.tools import MAX_IMAGE_BYTES

MAX_SIDE = 2000
MAX_PIXELS = 64_000_000

ImageReader: TypeAlias = Callable[[BinaryIO], Image]

_FORMATS = ("PNG", "JPEG", "GIF", "WEBP")


def read_image(file: BinaryIO) -> Image:
    """The picture, upright and scaled down to fit."""
    try:
        picture = PIL.Image.open(file, formats=_FORMATS)
        if picture.width * picture.height > MAX_PIXELS:
            raise PIL.Image.DecompressionBombError
        is_photo = picture.format in ("JPEG", "MPO")
        picture.thumbnail((MAX_SIDE, MAX_SIDE))
        upright = PIL.ImageOps.exif_transpose(picture)
        upright = upright.convert("RGBA" if upright.has_transparency_data else "RGB")
    except PIL.Image.DecompressionBombError as error:
        raise ToolError(f"The image has over {MAX_PIXELS:,} pixels. Scale it down.") from error
    except (OSError, ValueError, SyntaxError) as error:
        raise ToolError(
            "The image is damaged, or not PNG, JPEG, GIF or WebP. Convert it."
        ) from error
    if not is_photo and len(data := _encode(upright, "PNG")) <= MAX_IMAGE_BYTES:
        return Image(data, "image/png")
    return Image(_encode(upright.convert("RGB"), "JPEG"), "image/jpeg")


def _encode(picture: PIL.Image.Image, kind: str) -> bytes:
    encoded = io.BytesIO()
    picture.save(encoded, kind)
    return encoded.getvalue()
