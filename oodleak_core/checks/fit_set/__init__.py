"""The direct test of the fit set."""
