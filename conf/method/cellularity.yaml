# For task=tiles: a classifier with no weights.
name: cellularity
_target_: scanvar_runner.tiles.classical.Cellularity
least_density: 0.4
least_share: 0.14
