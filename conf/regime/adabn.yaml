# The weights of `single`, with batch-norm statistics from each other scanner's images.
defaults:
  - single
  - _self_

name: adabn
adaptation:
  _target_: scanvar_runner.segmentation.regimes.AdaptiveNorm
  # The statistics that it replaces are of augmented images, so these must be too.
  augmentation: ${..training.augmentation}
  passes: 4
