# The weights of `robust`, with batch-norm statistics from each other scanner's images.
defaults:
  - adabn
  - robust
  - _self_

name: robust_adabn
