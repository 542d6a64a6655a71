"""A study or sweep as plots, pages, files and terminal output."""
