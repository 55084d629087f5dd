"""Slides and annotations in each vendor's format, small enough to write in every test.

Pixels are (height, width, 3) uint8. A ring is a sequence of (x, y), and `outlines` maps a group's
name to its rings. Every writer returns the path to put in a manifest.
"""

import io
import json
import struct
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from xml.sax.saxutils import escape, quoteattr

import cv2
import numpy as np
import shapely
import tifffile
from PIL import Image

GLASS = (242, 240, 244)
TISSUE = (170, 90, 160)
TILE_PX = 64

Ring = Sequence[Sequence[float]] | np.ndarray
Outlines = Mapping[str, Sequence[Ring]]


def box(left: float, top: float, right: float, bottom: float) -> np.ndarray:
    return np.array([(left, top), (right, top), (right, bottom), (left, bottom)], float)


def blob(x: float, y: float, radius: float, vertices: int = 60) -> np.ndarray:
    """A lopsided ring, so that no flip or turn maps it onto itself."""
    angles = np.linspace(0, 2 * np.pi, vertices, endpoint=False)
    reach = radius * (1 + 0.15 * np.sin(3 * angles + 1) + 0.1 * np.sin(2 * angles))
    return np.column_stack([x + reach * np.cos(angles), y + reach * np.sin(angles)])


def inside(rings: Sequence[Ring], size_px: tuple[int, int], step: float = 1) -> np.ndarray:
    """The pixels whose centres lie in any ring, worked out by shapely."""
    x, y = np.meshgrid(*((np.arange(side) + 0.5) * step for side in size_px))
    return shapely.contains_xy(shapely.union_all([shapely.Polygon(r) for r in rings]), x, y)


def picture(rings: Sequence[Ring], size_px: tuple[int, int]) -> np.ndarray:
    """Flat tissue on flat glass."""
    return np.where(inside(rings, size_px)[..., None], TISSUE, GLASS).astype(np.uint8)


def shrink(rgb: np.ndarray, factor: int) -> np.ndarray:
    height, width = (side // factor for side in rgb.shape[:2])
    whole = rgb[: height * factor, : width * factor]
    return cv2.resize(whole, (width, height), interpolation=cv2.INTER_AREA)


def _encoded(rgb: np.ndarray, kind: str) -> bytes:
    stream = io.BytesIO()
    Image.fromarray(rgb).save(stream, kind, quality=95, subsampling=0)
    return stream.getvalue()


def _padded(rgb: np.ndarray, multiple: int = TILE_PX) -> np.ndarray:
    return np.pad(rgb, ((0, -rgb.shape[0] % multiple), (0, -rgb.shape[1] % multiple), (0, 0)))


def _tiles(rgb: np.ndarray) -> dict[tuple[int, int], np.ndarray]:
    """By (column, row), in reading order."""
    rgb = _padded(rgb)
    return {
        (x // TILE_PX, y // TILE_PX): rgb[y : y + TILE_PX, x : x + TILE_PX]
        for y in range(0, rgb.shape[0], TILE_PX)
        for x in range(0, rgb.shape[1], TILE_PX)
    }


def _write_levels(
    path: Path, levels: Sequence[np.ndarray], missing: Collection[tuple[int, int]], **first: object
) -> Path:
    with tifffile.TiffWriter(path) as tiff:
        for index, rgb in enumerate(levels):
            gaps = () if index else missing
            tiff.write(
                (None if place in gaps else tile for place, tile in _tiles(rgb).items()),
                shape=rgb.shape,
                dtype=np.uint8,
                tile=(TILE_PX, TILE_PX),
                photometric="rgb",
                compression="zlib",
                metadata=None,
                **({"subfiletype": 1} if index else first),
            )
    return path


def write_tiff(
    path: Path,
    rgb: np.ndarray,
    mpp: tuple[float, float],
    factors: Sequence[int] = (1, 4),
    missing: Collection[tuple[int, int]] = (),
) -> Path:
    """A generic tiled TIFF. `missing` are tiles of level 0, as (column, row)."""
    resolution = (1e4 / mpp[0], 1e4 / mpp[1])
    levels = [shrink(rgb, factor) for factor in factors]
    return _write_levels(path, levels, missing, resolution=resolution, resolutionunit="centimeter")


def write_svs(
    path: Path,
    rgb: np.ndarray,
    mpp: float | str | None,
    factors: Sequence[int] = (1, 4),
    icc_profile: bytes | None = None,
) -> Path:
    description = "Aperio Image Library v12\r\nwritten by a test|AppMag = 20"
    description += "" if mpp is None else f"|MPP = {mpp}"
    levels = [shrink(rgb, factor) for factor in factors]
    return _write_levels(path, levels, (), description=description, iccprofile=icc_profile)


def write_philips(path: Path, rgb: np.ndarray, mpp: float, factors: Sequence[int] = (1, 4)) -> Path:
    """Levels are padded to whole tiles, so their sizes say nothing of their factors."""

    def spacing(factor: int) -> str:
        size_mm = mpp * factor / 1000
        return f'<Attribute Name="DICOM_PIXEL_SPACING">"{size_mm}" "{size_mm}"</Attribute>'

    representations = "".join(
        f'<DataObject ObjectType="PixelDataRepresentation">{spacing(factor)}</DataObject>'
        for factor in factors
    )
    description = (
        '<DataObject ObjectType="DPUfsImport"><Attribute Name="PIM_DP_SCANNED_IMAGES"><Array>'
        '<DataObject ObjectType="DPScannedImage"><Attribute Name="PIM_DP_IMAGE_TYPE">WSI'
        f'</Attribute>{spacing(1)}<Attribute Name="PIIM_PIXEL_DATA_REPRESENTATION_SEQUENCE">'
        f"<Array>{representations}</Array></Attribute></DataObject></Array></Attribute></DataObject>"
    )
    levels = [_padded(shrink(rgb, factor)) for factor in factors]
    return _write_levels(path, levels, (), description=description, software="Philips DP v1.0")


def write_ndpi(
    path: Path, rgb: np.ndarray, mpp: float, centre_offset_nm: tuple[int, int] = (0, 0)
) -> Path:
    """One JPEG in Hamamatsu's variant of TIFF, which has offsets of 64 bits."""
    jpeg = _encoded(rgb, "JPEG")
    height, width, _ = rgb.shape
    short, long, rational, signed, real = 3, 4, 5, 9, 11
    tags = [
        (256, long, width),
        (257, long, height),
        (259, short, 7),
        (262, short, 6),
        (273, long, 20),
        (277, short, 3),
        (278, long, height),
        (279, long, len(jpeg)),
        (282, rational, 12),
        (283, rational, 12),
        (296, short, 3),
        (65420, long, 1),
        (65421, real, 20.0),
        (65422, signed, centre_offset_nm[0]),
        (65423, signed, centre_offset_nm[1]),
        (65424, signed, 0),
    ]
    entries = b"".join(
        struct.pack(f"<HHI{'f' if kind == real else 'i'}", tag, kind, 1, value)
        for tag, kind, value in tags
    )
    head = struct.pack("<2sHQII", b"II", 42, 20 + len(jpeg), round(1e7 / mpp), 1000)
    path.write_bytes(
        head + jpeg + struct.pack("<H", len(tags)) + entries + bytes(8 + 4 * len(tags))
    )
    return path


def write_mrxs(
    path: Path,
    rgb: np.ndarray,
    mpp: float,
    corner_tiles: tuple[int, int] = (0, 0),
    plane_tiles: tuple[int, int] = (32, 48),
    missing: Collection[tuple[int, int]] = (),
    levels: int = 3,
) -> Path:
    """`rgb`, in whole tiles, as the scanned box of a larger plane. `missing` counts within it."""
    plane = np.zeros((plane_tiles[1] * TILE_PX, plane_tiles[0] * TILE_PX, 3), np.uint8)
    stored = set()
    for (column, row), tile in _tiles(rgb).items():
        if (column, row) not in missing:
            column, row = column + corner_tiles[0], row + corner_tiles[1]
            plane[row * TILE_PX :][:TILE_PX, column * TILE_PX :][:, :TILE_PX] = tile
            stored.add((column, row))

    slide_id = "0" * 32
    data, lists = bytearray(), bytearray()
    table_at = len("01.02") + len(slide_id) + 8
    starts = []
    for level in range(levels):
        span = 2**level
        tiles = _tiles(shrink(plane, span))
        records = []
        for column, row in sorted({(column // span, row // span) for column, row in stored}):
            png = _encoded(tiles[column, row], "PNG")
            records += [(row * plane_tiles[0] + column) * span, len(data), len(png), 0]
            data += png
        starts.append(table_at + 4 * levels + len(lists))
        lists += np.array([0, starts[-1] + 8, len(records) // 4, 0, *records], "<i4").tobytes()

    # Where the camera stood for each tile, from which OpenSlide tells what coarse levels lack.
    places = b"".join(
        struct.pack("<Bii", 1, column * TILE_PX, row * TILE_PX)
        for row in range(plane_tiles[1])
        for column in range(plane_tiles[0])
    )
    places_at = table_at + 4 * levels + len(lists)
    record = [places_at + 4, 0, places_at + 12, 1, 0, 0, 0, len(data), len(places), 0]
    lists += np.array(record, "<i4").tobytes()
    data += places

    folder = path.with_suffix("")
    folder.mkdir(exist_ok=True)
    roots = np.array([table_at, places_at, *starts], "<i4").tobytes()
    (folder / "Index.dat").write_bytes(f"01.02{slide_id}".encode() + roots + lists)
    (folder / "Data0000.dat").write_bytes(data)
    (folder / "Slidedat.ini").write_text(
        f"[GENERAL]\nSLIDE_VERSION=01.03\nSLIDE_ID={slide_id}\nIMAGENUMBER_X={plane_tiles[0]}\n"
        f"IMAGENUMBER_Y={plane_tiles[1]}\nOBJECTIVE_MAGNIFICATION=20\n"
        "[DATAFILE]\nFILE_COUNT=1\nFILE_0=Data0000.dat\n"
        "[HIERARCHICAL]\nHIER_COUNT=1\nNONHIER_COUNT=1\nINDEXFILE=Index.dat\n"
        "NONHIER_0_NAME=VIMSLIDE_POSITION_BUFFER\nNONHIER_0_COUNT=1\nNONHIER_0_VAL_0=default\n"
        f"HIER_0_NAME=Slide zoom level\nHIER_0_COUNT={levels}\n"
        + "".join(f"HIER_0_VAL_{level}_SECTION=LEVEL_{level}\n" for level in range(levels))
        + "".join(
            f"[LEVEL_{level}]\nIMAGE_CONCAT_FACTOR={min(level, 1)}\nOVERLAP_X=0\nOVERLAP_Y=0\n"
            f"MICROMETER_PER_PIXEL_X={mpp * 2**level}\nMICROMETER_PER_PIXEL_Y={mpp * 2**level}\n"
            f"IMAGE_FILL_COLOR_BGR=16777215\nDIGITIZER_WIDTH={TILE_PX}\n"
            f"DIGITIZER_HEIGHT={TILE_PX}\nIMAGE_FORMAT=PNG\n"
            for level in range(levels)
        )
    )
    path.write_bytes(_encoded(shrink(plane, 16), "JPEG"))
    return path


def _element(tag: int, kind: str, value: bytes | str | int) -> bytes:
    if isinstance(value, int):
        value = value.to_bytes(2 if kind == "US" else 4, "little")
    elif isinstance(value, str):
        value = (value + ("\0" if kind == "UI" else " ") * (len(value) % 2)).encode()
    if kind == "SQ":
        value = struct.pack("<HHI", 0xFFFE, 0xE000, len(value)) + value
    length = struct.pack("<xxI" if kind in ("OB", "SQ") else "<H", len(value))
    return struct.pack("<HH", tag >> 16, tag & 0xFFFF) + kind.encode() + length + value


def write_dicom(
    folder: Path,
    rgb: np.ndarray,
    mpp: tuple[float, float],
    factors: Sequence[int] = (1, 4),
    series: str = "1.2.3.4",
) -> Path:
    """One file for each level, named after the series and the factor."""
    folder.mkdir(exist_ok=True)
    whole_slide = "1.2.840.10008.5.1.4.1.1.77.1.6"
    for factor in factors:
        level = shrink(rgb, factor)
        tiles = _tiles(level)
        instance = f"{series}.{factor}"
        spacing_mm = f"{mpp[1] * factor / 1000:g}\\{mpp[0] * factor / 1000:g}"  # rows first
        meta = (
            _element(0x00020002, "UI", whole_slide)
            + _element(0x00020003, "UI", instance)
            + _element(0x00020010, "UI", "1.2.840.10008.1.2.1")
        )
        elements = [
            (0x00080008, "CS", "ORIGINAL\\PRIMARY\\VOLUME\\NONE"),
            (0x00080016, "UI", whole_slide),
            (0x00080018, "UI", instance),
            (0x00081115, "SQ", _element(0x0020000E, "UI", "9.9")),  # a series it refers to
            (0x0020000E, "UI", series),
            (0x00209311, "CS", "TILED_FULL"),
            (0x00280002, "US", 3),
            (0x00280004, "CS", "RGB"),
            (0x00280006, "US", 0),
            (0x00280008, "IS", str(len(tiles))),
            (0x00280010, "US", TILE_PX),
            (0x00280011, "US", TILE_PX),
            (0x00280100, "US", 8),
            (0x00280101, "US", 8),
            (0x00280102, "US", 7),
            (0x00280103, "US", 0),
            (0x00480006, "UL", level.shape[1]),
            (0x00480007, "UL", level.shape[0]),
            (0x52009229, "SQ", _element(0x00289110, "SQ", _element(0x00280030, "DS", spacing_mm))),
            (0x7FE00010, "OB", b"".join(tile.tobytes() for tile in tiles.values())),
        ]
        head = bytes(128) + b"DICM" + _element(0x00020000, "UL", len(meta)) + meta
        (folder / f"{instance}.dcm").write_bytes(head + b"".join(_element(*e) for e in elements))
    return folder


def write_image(path: Path, pixels: np.ndarray, **options: object) -> Path:
    """An ordinary image or a mask, in the format that the suffix names."""
    Image.fromarray(pixels).save(path, **options)
    return path


def _save(path: Path, text: str) -> Path:
    path.write_text(text, encoding="utf-8")
    return path


def write_asap(path: Path, outlines: Outlines, parents: Mapping[str, str] | None = None) -> Path:
    """`parents` nests groups. The group "None" stands for no group."""
    annotations = "".join(
        f'<Annotation Name="Annotation {index}" Type="Polygon" PartOfGroup={quoteattr(group)}>\n'
        "<Coordinates>\n"
        + "".join(f'<Coordinate Order="{n}" X="{x}" Y="{y}" />\n' for n, (x, y) in enumerate(ring))
        + "</Coordinates>\n</Annotation>\n"
        for group, rings in outlines.items()
        for index, ring in enumerate(rings)
    )
    groups = "".join(
        f"<Group Name={quoteattr(group)} PartOfGroup={quoteattr(parent)} />\n"
        for group, parent in (dict.fromkeys(outlines, "None") | dict(parents or {})).items()
    )
    return _save(
        path,
        f'<?xml version="1.0"?>\n<ASAP_Annotations>\n<Annotations>\n{annotations}</Annotations>\n'
        f"<AnnotationGroups>\n{groups}</AnnotationGroups>\n</ASAP_Annotations>\n",
    )


def polygon(*rings: Ring) -> dict:
    """A GeoJSON geometry: the outer ring, then holes."""
    closed = [np.vstack([ring, ring[:1]]).tolist() for ring in rings]
    return {"type": "Polygon", "coordinates": closed}


def feature(geometry: dict | None, group: str | None = None, **properties: object) -> dict:
    classification = {"classification": {"name": group}} if group else {}
    properties = {"objectType": "annotation", **classification, **properties}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def write_geojson(path: Path, outlines: Outlines) -> Path:
    features = [feature(polygon(r), group) for group, rings in outlines.items() for r in rings]
    collection = {"type": "FeatureCollection", "features": features}
    return _save(path, json.dumps(collection, ensure_ascii=False))


def write_imagescope(
    path: Path, outlines: Outlines, negative: Outlines | None = None, mpp: float = 0
) -> Path:
    """Each group is a layer; `negative` holds what was drawn in it with the negative pen."""
    negative = negative or {}
    layers = "".join(
        f'<Annotation Id="{index}" Name={quoteattr(group)} Type="4">\n<Regions>\n'
        + "".join(
            f'<Region Id="1" Type="0" Text="" NegativeROA="{flag}">\n<Vertices>\n'
            + "".join(f'<Vertex X="{x}" Y="{y}" Z="0"/>\n' for x, y in ring)
            + "</Vertices>\n</Region>\n"
            for flag, rings in enumerate((outlines.get(group, ()), negative.get(group, ())))
            for ring in rings
        )
        + "</Regions>\n</Annotation>\n"
        for index, group in enumerate({**outlines, **negative}, start=1)
    )
    return _save(path, f'<Annotations MicronsPerPixel="{mpp}">\n{layers}</Annotations>\n')


def write_ndpa(
    path: Path,
    outlines: Outlines,
    size_px: tuple[int, int],
    mpp: float,
    centre_offset_nm: tuple[int, int] = (0, 0),
) -> Path:
    """Rings are in the pixels of the slide that the other arguments describe; groups are titles."""

    def points(ring: Ring) -> str:
        in_nm = (np.asarray(ring) - np.array(size_px) / 2) * mpp * 1000 + centre_offset_nm
        return "".join(f"<point><x>{x:.0f}</x><y>{y:.0f}</y></point>\n" for x, y in in_nm)

    views = "".join(
        f'<ndpviewstate id="{index}">\n<title>{escape(title)}</title>\n'
        "<coordformat>nanometers</coordformat>\n<x>0</x><y>0</y>\n"
        '<annotation type="freehand" displayname="AnnotateFreehand">\n<closed>1</closed>\n'
        f"<pointlist>\n{points(ring)}</pointlist>\n</annotation>\n</ndpviewstate>\n"
        for title, rings in outlines.items()
        for index, ring in enumerate(rings, start=1)
    )
    return _save(
        path, f'<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n{views}</annotations>\n'
    )
