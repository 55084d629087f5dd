# Any architecture and encoder of segmentation-models-pytorch.
name: smp
_target_: scanvar_runner.segmentation.methods.LibraryNetwork
architecture: unet
encoder: tu-resnet18
pretrained: true  # ImageNet weights, downloaded on first use
arguments: {}  # passed on to the architecture, as in +method.arguments.decoder_dropout=0
