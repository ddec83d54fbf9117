"""From a new report to a verdict and the release to blame."""
