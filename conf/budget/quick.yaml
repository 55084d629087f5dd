# For a laptop.
defaults:
  - auto
  - _self_

name: quick
