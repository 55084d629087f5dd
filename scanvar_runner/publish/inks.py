"""The RGB colours of outlines on contact sheets and overlays."""

DRAWN, TRANSFERRED, PREDICTED = (0, 170, 0), (255, 140, 0), (0, 90, 255)
