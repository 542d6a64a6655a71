"""One module for each command. They import heavy code inside `command`, so that help is instant."""
