"""--class-column: which mechanisms or targets are enriched among a query's mimics and among its reversers."""
