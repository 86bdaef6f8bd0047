"""Problem specs: their schema, loading and data."""
