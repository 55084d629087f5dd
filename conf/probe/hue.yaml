# Hue turned by this many degrees; positive takes purple towards red.
name: hue
_target_: scanvar_runner.colour.probes.Hue
strength: [-20, -10, 10, 20]
