"""Pillow's text sizes, from the bounding boxes that replaced them."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def getsize(font: "Any", text: str, *arguments: object, **options: "Any") -> "tuple[int, int]":
    left, _, right, bottom = font.getbbox(text, "", *arguments, **options)
    # The height took in the gap above the text.
    return right - left, bottom + options.get("stroke_width", 0)


def getoffset(font: "Any", text: str) -> "Any":
    return font.getbbox(text)[:2]


def getsize_multiline(font: "Any", text: str, *, spacing: int = 4, **options: "Any") -> "tuple[int, int]":
    lines = text.split("\n")
    line_height = getsize(font, "A", stroke_width=options.get("stroke_width", 0))[1] + spacing
    return max(getsize(font, line, **options)[0] for line in lines), len(lines) * line_height - spacing


def multiline_textsize(
    draw: "Any", text: str, font: "Any" = None, spacing: int = 4, **options: "Any"
) -> "tuple[int, int]":
    return getsize_multiline(font or draw.getfont(), text, spacing=spacing, **options)


def textsize(draw: "Any", text: str, font: "Any" = None, spacing: int = 4, **options: "Any") -> "tuple[int, int]":
    if "\n" in text:
        return multiline_textsize(draw, text, font, spacing, **options)
    return getsize(font or draw.getfont(), text, **options)
