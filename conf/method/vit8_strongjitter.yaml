# vit8 with six times the stain jitter.
defaults:
  - vit8
  - _self_

name: vit8_strongjitter
stain_jitter: 0.3
