"""Pixels as a list of colours and a place in it, so that a colour is mapped about once."""

import numpy as np

from scanvar_runner.jit import compiler

_SLOT_BITS = 16
_SCATTER = 2654435761  # Knuth's multiplier for hashing 32 bits
_compiled = compiler()


@_compiled
def to_palette(rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of flat RGB: (n, 3) colours, and each pixel's place among them.

    A colour that has lost its slot to another is listed again, which costs less than searching.
    """
    places = np.empty(len(rgb) // 3, np.uint32)
    colours = np.empty(len(rgb), np.uint8)
    slots = np.full(2**_SLOT_BITS, -1, np.int64)  # a colour in the high half, its place in the low
    count = 0
    for i in range(len(places)):
        red, green, blue = rgb[3 * i], rgb[3 * i + 1], rgb[3 * i + 2]
        colour = np.int64(red | green << 8 | blue << 16)
        slot = np.uint32(colour * _SCATTER) >> np.uint32(32 - _SLOT_BITS)
        entry = slots[slot]
        if entry >> 32 != colour:
            entry = slots[slot] = colour << 32 | count
            colours[3 * count], colours[3 * count + 1], colours[3 * count + 2] = red, green, blue
            count += 1
        places[i] = np.uint32(entry)
    return colours[: 3 * count].reshape(-1, 3), places


@_compiled
def from_palette(colours: np.ndarray, places: np.ndarray) -> np.ndarray:
    """`colours[places]`, both uint32, written over `places`."""
    for i in range(len(places)):
        places[i] = colours[places[i]]
    return places
