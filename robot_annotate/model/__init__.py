"""Typed values that every other layer shares: annotations, config, ontology."""
