# The published size. Each task has its own values.
defaults:
  - values@_here_: ${task}_paper
