# @package _global_
# How a cohort of scans is read, in any task.
overview_mpp: 32
labels:
  include: []  # groups or mask values that are foreground
  exclude: [exclusion, negative, hole, holes, _2]  # cut out of it
  ignore: []  # neither learnt from nor scored
  threshold: null  # the mask value from which a pixel is foreground
  objects: auto  # of QuPath: annotations, detections or all
  prediction_include: []  # these three are for the prediction column
  prediction_threshold: null
  prediction_objects: auto
  channel: auto  # of colour masks: red, green or blue
  open_lines: refuse  # or close, or skip
  misfit: refuse  # or warn, of what seems displaced or inverted
artefacts: remove  # pen ink, dust and coverslip edges; or keep
check_scans: true  # whether mismatched scans and copies are kept out
transfer: false
