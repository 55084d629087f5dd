# vit8 with no stain jitter.
defaults:
  - vit8
  - _self_

name: vit8_nojitter
stain_jitter: 0
