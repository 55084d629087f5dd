# @package _global_
task:
  name: segmentation
  budgets:
    quick:  # a small network, and higher rates to make up for the few steps
      width: 8
      input_px: 96
      batch_size: 4
      epochs: 60
      learning_rate: 5.0e-3
      patience: 15
      plateau_factor: 0.1
      finetune_epochs: 12
      finetune_learning_rate: 1.0e-3
    paper:
      width: 32
      input_px: 512
      batch_size: 4
      epochs: 200
      learning_rate: 1.0e-3
      patience: 10
      plateau_factor: 0.1
      finetune_epochs: 25
      finetune_learning_rate: 1.0e-5

budget:
  input_px: null
  patience: null
  plateau_factor: null
  finetune_epochs: null
  finetune_learning_rate: null

source: all
partner: all
target: all
fold: all
experiment: null
export_format: onnx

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
consistency: unannotated

frame: tissue
frame_margin_px: 8
threshold: 0.5
folds: 5

demo:
  slides: 20
