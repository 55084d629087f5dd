# Train on one scanner, for others that are never seen.
defaults:
  - single
  - _self_

name: robust
standardised: glass  # a first layer makes each image's glass white
training:
  _target_: scanvar_runner.segmentation.regimes.Robust
  density_scale: [0.67, 1.5]
  emptied_share: 0.05  # of the images, which are shown with glass over their foreground
