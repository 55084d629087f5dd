# For the head of method=encoder.
defaults:
  - values@_here_: ${task}_head
