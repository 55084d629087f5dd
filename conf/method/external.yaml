# A model made elsewhere, as an ONNX file or one from torch.export.save. It is not trained.
name: external
_target_: scanvar_runner.segmentation.methods.ExternalModel
path: ???
input_px: ???  # the side of its square input
scaling: ???  # of RGB: unit (0 to 1), byte (0 to 255), signed (-1 to 1), imagenet or custom
output: ???  # logits, probabilities, multilabel (a sigmoid for each channel) or classes
output_name: null  # which output to score, if there are several
margin_px: null  # input pixels that its map leaves out on each side; null finds out by trying it
mean: null  # for scaling=custom: three values each, applied to 0-1
std: null
foreground: null  # which output channel is the object, if there are several; or which class
layout: nchw  # or nhwc
fit: pad  # the frame keeps its aspect; or stretch; or tiles, at overview_mpp
threshold: ${threshold}
