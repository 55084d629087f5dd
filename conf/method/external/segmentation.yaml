_target_: scanvar_runner.segmentation.methods.ExternalModel
input_px: ???  # the side of its square input
output: ???  # logits, probabilities, multilabel (a sigmoid for each channel) or classes
margin_px: null  # input pixels that its map leaves out on each side; null finds out by trying it
foreground: null  # which output channel is the object, if there are several; or which class
fit: pad  # the frame keeps its aspect; or stretch; or tiles, at overview_mpp
threshold: ${threshold}
