name: hac
_target_: scanvar_runner.segmentation.methods.ActiveContour
iterations: 150
smoothing: 10
channel: grey  # or haematoxylin, on which the contour shrinks away from the capsule
