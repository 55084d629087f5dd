# For task=tiles: an encoder with no weights.
name: layout
_target_: scanvar_runner.tiles.classical.Layout
typical_density: 0.4
