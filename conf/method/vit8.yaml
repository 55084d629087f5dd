# For task=mitosis: a vision transformer, which at budget=paper is ViT-Tiny.
name: vit8
_target_: scanvar_runner.mitosis.methods.VisionTransformer
crop_px: 64
patch_px: 8
focus_px: 12  # the SD of the central window that the head reads; null for the class token
stain_jitter: 0.05
start: null
