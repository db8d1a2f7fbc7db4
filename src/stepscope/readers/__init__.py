"""Bytes in, capture out. A format's oddities end here."""
