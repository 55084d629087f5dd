name: hct
_target_: scanvar_runner.segmentation.methods.Threshold
