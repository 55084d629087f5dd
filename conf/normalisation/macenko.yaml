# Restain each scanner like the source, with stains from the extreme angles of density.
name: macenko
_target_: scanvar_runner.colour.normalisers.Macenko
mosaic:
  _target_: scanvar_runner.colour.normalisers.MosaicSettings
  tiles: 1024  # in each half
  tile_px: 16
statistics: scanner  # one map for each scanner; or scan, as the paper has it
pixels: tissue  # or all, as the libraries have it
fewest_px: 256
sample_px: 50000
faintest_share: 0.15
concentration_percentile: 99
lightest_share: 0.8
angle_percentile: 1
