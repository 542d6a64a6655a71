"""Results as text, files, plots and pages."""
