# The weights of `single`, with batch-norm statistics from each other scanner's images.
defaults:
  - single
  - _self_

name: adabn
adaptation:
  _target_: scanvar_runner.segmentation.regimes.AdaptiveNorm
  passes: 4
