# A frozen pretrained encoder under a light head. Each task has its own head, with its own settings.
defaults:
  - head@_here_: ${task}
  - _self_

name: encoder
model: facebook/dinov2-small  # a hub name, a timm name or a folder
arguments: {}  # passed on to transformers or timm, as in +method.arguments.init_values=1e-5
