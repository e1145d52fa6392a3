"""Generates graphs from the operators' samplers. docs/fuzzing.md describes how."""
