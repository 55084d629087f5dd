# Train on one scanner's annotations, in colours mixed with a partner's; score on both.
defaults:
  - single
  - _self_

name: mixup
training:
  _target_: scanvar_runner.segmentation.regimes.Mixup
  concentration_scale: [0.95, 1.05]
  mixes: colours
  largest_share: 1.0  # of the partner; 0 turns the mixing off
  mosaic:
    _target_: scanvar_runner.colour.normalisers.MosaicSettings
    tiles: 1024
    tile_px: 16
