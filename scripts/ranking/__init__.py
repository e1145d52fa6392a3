"""Ranks the cases by what they cover. `scripts/rank_cases.py` describes the method."""
