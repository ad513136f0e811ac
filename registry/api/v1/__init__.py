"""Our own API. Its OpenAPI document is at /docs."""
