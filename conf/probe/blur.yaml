# A Gaussian of this sigma, in pixels of the overview or the crop.
name: blur
_target_: scanvar_runner.colour.probes.Blur
strength: [1, 2, 4]
