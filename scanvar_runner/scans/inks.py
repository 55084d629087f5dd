"""The RGB colours of outlines and artefacts on contact sheets and overlays."""

from scanvar_runner.cohort.artefact_kinds import Artefact

DRAWN, TRANSFERRED, PREDICTED = (0, 170, 0), (255, 140, 0), (0, 90, 255)
# Unscanned areas are filled. The others are outlined, so that the eye can check what they hold.
ARTEFACTS = {
    Artefact.WHITE_UNSCANNED: ("white, unscanned", (150, 150, 150)),
    Artefact.BLACK_UNSCANNED: ("black, unscanned", (90, 90, 90)),
    Artefact.COVERSLIP: ("coverslip", (0, 200, 220)),
    Artefact.DUST: ("dust", (230, 0, 0)),
    Artefact.INK: ("ink", (255, 215, 0)),
}
