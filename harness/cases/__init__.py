"""Cases, and generators of values, shapes, broadcasts and quantization parameters."""

from harness.cases.case import Case, Rng, Run, Trial, seeded, without_blind_spots

__all__ = ["Case", "Rng", "Run", "Trial", "seeded", "without_blind_spots"]
