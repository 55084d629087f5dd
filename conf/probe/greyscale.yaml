# Luminance in all three channels.
name: greyscale
_target_: scanvar_runner.colour.probes.Greyscale
