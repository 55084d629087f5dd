# Train once, on the annotations of all scanners.
defaults:
  - single
  - _self_

name: pooled
pooled: true
