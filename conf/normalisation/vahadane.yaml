# Restain each scanner like the source, with stains from a sparse factorisation.
name: vahadane
_target_: scanvar_runner.colour.normalisers.Vahadane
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
stain_l1_weight: 0.1
concentration_l1_weight: 0.01
most_iterations: 300
