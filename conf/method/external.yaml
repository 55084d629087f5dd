# A model made elsewhere, which is not trained. Each task adds its own settings to these.
defaults:
  - _self_
  - external@_here_: ${task}

name: external
path: ???  # ONNX, torch.export, TorchScript, a state_dict or a Lightning checkpoint
module: null  # for weights alone: the class or function that builds the network
arguments: {}  # passed on to it, as in +method.arguments.classes=2
scaling: ???  # of RGB: unit (0 to 1), byte (0 to 255), signed (-1 to 1), imagenet or custom
mean: null  # for scaling=custom: three values each, applied to 0-1
std: null
layout: nchw  # or nhwc
output_name: null  # which output to score, if there are several
