"""Expectations, audits, diagnosis and mutation. All return findings as data."""
