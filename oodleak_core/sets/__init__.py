"""The data model: splits, bundles and settings."""
