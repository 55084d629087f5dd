# Give each scan the source scanner's mean and standard deviation in CIELAB.
name: reinhard
_target_: scanvar_runner.colour.normalisers.Reinhard
mosaic:
  _target_: scanvar_runner.colour.normalisers.MosaicSettings
  tiles: 1024  # of each kind: node and background
  tile_px: 16
pixels: tissue  # or all, as the libraries have it
fewest_px: 256
sample_px: 50000
faintest_share: 0.15
fade_share: 0.3
