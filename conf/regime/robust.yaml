# Train on one scanner, for others that are never seen.
defaults:
  - single
  - _self_

name: robust
standardised: true
training:
  _target_: scanvar_runner.segmentation.regimes.Robust
  density_mixing: 0.2
  sharpness: 0.5
  dice_weight: 1.0
