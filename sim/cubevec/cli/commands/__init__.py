"""One module for each command. `cubevec` imports a function on first use, so that help is instant."""
