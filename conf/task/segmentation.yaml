name: segmentation
