name: unet
_target_: scanvar_runner.segmentation.methods.PaperUNet
