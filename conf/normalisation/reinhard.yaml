# Give each scanner the source's mean and standard deviation in CIELAB.
name: reinhard
_target_: scanvar_runner.colour.normalisers.Reinhard
mosaic:
  _target_: scanvar_runner.colour.normalisers.MosaicSettings
  tiles: 1024  # in each half
  tile_px: 16
statistics: scanner  # one map for each scanner; or scan, as the paper has it
pixels: tissue  # or all, as the libraries have it
fewest_px: 256
sample_px: 50000
faintest_share: 0.15
fade_share: 0.3
