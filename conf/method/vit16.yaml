# vit8 with crops and patches twice as wide.
defaults:
  - vit8
  - _self_

name: vit16
crop_px: 128
patch_px: 16
