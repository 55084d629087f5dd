# Train on one scanner, for others that are never seen.
defaults:
  - single
  - _self_

name: robust
standardised: true
