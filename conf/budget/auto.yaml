# `head` for method=encoder, else `quick` on the demo and `paper` otherwise.
# Each task has its own values.
defaults:
  - values@_here_: ${task}_auto
