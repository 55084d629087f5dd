"""A lab's files: manifests, slides and annotations."""
