"""The largest inputs that are read. `docs/inputs.md` states them."""

MANIFEST_BYTES = 64 * 2**20
MANIFEST_ROWS = 100_000

OVERVIEW_MIN_SIDE_PX = 16
OVERVIEW_PX = 16_000_000
FIELD_PX = 100_000_000  # of an image that crops are cut from
LEVEL_PX = 10**11  # of the one pyramid level that is read
LEVEL_SIDE_PX = 1_000_000
DECODED_BYTES = 128 * 2**20  # of an image, strip or tile that can only be decoded whole

ANNOTATION_BYTES = 100 * 2**20
ANNOTATION_VERTICES = 2_000_000
ANNOTATION_RINGS = 100_000
ANNOTATION_NESTING = 32
COORDINATE = 1e10
FILL_STEPS = 2 * 10**9  # pixels visited, and their like, to fill all of one file's outlines
