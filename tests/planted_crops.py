"""A synthetic table of crops whose classes have a known cause."""

import numpy as np
from commands import write_csv
from PIL import Image

# Purple and green of one Rec. 601 luminance.
PURPLE, GREEN = (150, 80, 160), (71, 141, 53)


def planted(folder, cue, case=lambda domain, n: f"{domain}-{n}", crops=12, tint=0):
    """Two classes that differ only in their colour, or only in their shape. `tint` is d2's."""
    rng, rows = np.random.default_rng(0), []
    y, x = np.ogrid[-7.5:8, -7.5:8]
    for domain in ("d0", "d1", "d2"):
        for number in range(20):
            for crop in range(crops):
                is_yes = crop % 2 == 1
                is_ring = is_yes if cue == "shape" else rng.random() < 0.5
                is_purple = is_yes if cue == "colour" else rng.random() < 0.5
                reach = np.hypot(y, x)
                where = (reach < 6.4) & (reach > 4) if is_ring else reach < 5
                rgb = np.where(where[..., None], PURPLE if is_purple else GREEN, 215)
                noisy = rgb + rng.normal(0, 8, (16, 16, 1)) + np.multiply(tint, domain == "d2")
                name = f"{domain}-{number}-{crop}.png"
                Image.fromarray(noisy.clip(0, 255).astype(np.uint8)).save(folder / name)
                labels = {"label": "yes" if is_yes else "no", "case": case(domain, number)}
                rows.append({"image": name, "domain": domain} | labels)
    return f"cohort={write_csv(folder / 'crops.csv', rows)}"
