"""Whether a codec that can go either way has changed the pixels. A mask's values then blur."""

HEAD_BYTES = 2**16
_JPEG2000_START = b"\xff\x4f\xff\x51"
_CODING_STYLE = b"\xff\x52"
_WAVELET_AT = 13  # from the coding style's marker; zero stands for the irreversible one


def is_lossy(head: bytes) -> bool:
    """Of the first bytes of a WebP or JPEG 2000 picture. Any other counts as lossless."""
    if head[8:12] == b"WEBP":
        return b"VP8L" not in head and (b"VP8 " in head or b"ALPH" in head)
    if not head.startswith(_JPEG2000_START) and head[4:8] != b"jP  ":
        return False
    at = head.find(_JPEG2000_START) + 2
    while at < len(head) and not head.startswith(_CODING_STYLE, at):
        at += 2 + int.from_bytes(head[at + 2 : at + 4])
    return head[at + _WAVELET_AT : at + _WAVELET_AT + 1] == b"\0"
