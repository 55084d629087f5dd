# The weights of `single`, with batch-norm statistics from each other scanner's images.
defaults:
  - single
  - _self_

name: adabn
adaptation:
  _target_: scanvar_runner.segmentation.regimes.AdaptiveNorm
  passes: 4
  augmentation:  # the training's changes of brightness, and no others
    flips: false
    stain_scale: [1.0, 1.0]
    brightness_scale: ${...training.augmentation.brightness_scale}
    brightness_shift: ${...training.augmentation.brightness_shift}
