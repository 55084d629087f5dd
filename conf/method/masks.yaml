name: masks
_target_: scanvar_runner.segmentation.methods.GivenMasks
