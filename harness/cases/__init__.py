"""Cases, and generators of values, shapes, broadcasts and quantization parameters."""

from harness.cases.case import BuiltCase, Case, Rng, Run, seeded, without_blind_spots

__all__ = ["BuiltCase", "Case", "Rng", "Run", "seeded", "without_blind_spots"]
