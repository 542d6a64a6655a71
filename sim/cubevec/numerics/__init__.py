"""The imports that the first release taught for checking a plugin. New code uses `cubevec.plugin`."""
