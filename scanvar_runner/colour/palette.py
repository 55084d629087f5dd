"""Pixels as a list of colours and a place in it, so that a colour is mapped about once."""

import numpy as np

from scanvar_runner.jit import compiler

_MOST_SLOT_BITS = 18
_SCATTER = 2654435761  # Knuth's multiplier for hashing 32 bits
_compiled = compiler()


@_compiled
def to_palette(rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of flat RGB: (n, 3) colours, and each pixel's place among them.

    A colour that has lost its slot to another is listed again, which costs less than searching.
    """
    places = np.empty(len(rgb) // 3, np.uint32)
    for i in range(len(places)):
        places[i] = rgb[3 * i] | rgb[3 * i + 1] << 8 | rgb[3 * i + 2] << 16
    bits = min(int(np.log2(len(places) + 4)) - 1, _MOST_SLOT_BITS)
    slots = np.full(2**bits, -1, np.int64)  # a colour in the high half, its place in the low
    colours, count = np.empty(len(places) + 1, np.uint32), np.int64(0)
    for i in range(len(places)):
        colour = np.int64(places[i])
        slot = np.uint32(colour * _SCATTER) >> np.uint32(32 - bits)
        # With no branch: on a real scan the processor cannot guess which colours are new.
        known = slots[slot]
        is_new = np.int64(known >> 32 != colour)
        slots[slot] = entry = known ^ ((known ^ (colour << 32 | count)) & -is_new)
        colours[np.uint64(count)], places[i] = colour, np.uint32(entry)
        count += is_new
    return colours[:count].view(np.uint8).reshape(-1, 4)[:, :3].copy(), places


@_compiled
def from_palette(colours: np.ndarray, places: np.ndarray) -> np.ndarray:
    """`colours[places]`, both uint32, written over `places`."""
    for i in range(len(places)):
        places[i] = colours[places[i]]
    return places
