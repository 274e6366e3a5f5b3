"""Follows Python code without running it.

Each construct is modelled, or known to be harmless, or it makes unknown all that it touches.
`values` and `ways` are the vocabulary, and `interpreter` is the way in.
"""
