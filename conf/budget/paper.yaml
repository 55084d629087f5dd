# The published size.
defaults:
  - auto
  - _self_

name: paper
