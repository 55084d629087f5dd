# For task=tiles: a segmenter with no weights.
name: crowding
_target_: scanvar_runner.tiles.classical.Crowding
least_density: 0.4
least_share: 0.14
window_px: 40
